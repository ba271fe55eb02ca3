"""An SMTP server on loopback. It prints its ports, then each mail that it takes, as Python's own parser reads it.

Usage: smtp_server.py CERTIFICATE KEY
"""

import asyncio
import email.policy
import json
import ssl
import sys

from aiosmtpd.smtp import SMTP, AuthResult

REFUSALS = {"later@example.com": "451 try later", "nobody@example.com": "550 no such user"}


class Handler:
    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in REFUSALS:
            return REFUSALS[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        bodies = {kind: mail.get_body((kind,)) for kind in ("plain", "html")}
        taken = {
            "recipients": envelope.rcpt_tos,
            "headers": {name.lower(): str(value) for name, value in mail.items()},
            "bodies": {kind: part.get_content().strip() for kind, part in bodies.items() if part is not None},
            "files": {part.get_filename(): list(part.get_payload(decode=True)) for part in mail.iter_attachments()},
            "tls": server.transport.get_extra_info("ssl_object") is not None,
            "signed_in": bool(session.authenticated),
        }
        print(json.dumps(taken), flush=True)
        return "250 queued"


def authenticate(server, session, envelope, mechanism, given):
    return AuthResult(success=(given.login, given.password) == (b"shop", b"p@ss/word"), handled=False)


async def main():
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(*sys.argv[1:3])

    async def listen(at_once, on_request):
        def session():
            options = {"tls_context": on_request, "authenticator": authenticate, "auth_require_tls": False}
            return SMTP(Handler(), hostname="mail", **options)

        server = await asyncio.get_running_loop().create_server(session, "127.0.0.1", 0, ssl=at_once)
        return server.sockets[0].getsockname()[1]

    ports = {"plain": await listen(None, None), "starttls": await listen(None, tls), "tls": await listen(tls, None)}
    print(json.dumps(ports), flush=True)
    await asyncio.Event().wait()


asyncio.run(main())
