//! Makes a mail of a node's parameters.

use arcrun_core::internal::{Json, Kind, VALUE_BYTES, cut};
use arcrun_core::{FileValue, StepContext, StepError};
use lettre::Message;
use lettre::message::header::{ContentTransferEncoding, ContentType};
use lettre::message::{Attachment, Body, Mailbox, Mailboxes, MessageBuilder, MultiPart, SinglePart};

use crate::file_values::{bytes_of, text_of};
use crate::support::refuse;

pub(super) async fn build(parameters: &Json, step: &StepContext) -> Result<Message, StepError> {
    // A mail that went without one of these could not be taken back.
    ["from", "to", "subject", "text", "html", "attachments"]
        .into_iter()
        .try_for_each(|name| step.refuse_if_left_out(name))?;
    let text = |name: &str| {
        let given = parameters.get(name).filter(|value| !value.is_null());
        given.map(|value| text_of(name, &value).map(String::from)).transpose()
    };
    let (head, plain, html) = (head(parameters, text("subject")?, step)?, text("text")?, text("html")?);
    let attachments = attachments(&parameters.get_or_null("attachments"), step).await?;
    if plain.is_none() && html.is_none() && ["text", "html"].into_iter().any(|name| parameters.get(name).is_some()) {
        return Err(refuse("the mail's `text` or `html` is null; correct its template, or add `| default(…)`"));
    }
    let single = |plain: Option<String>, html: Option<String>| {
        html.map_or_else(|| SinglePart::plain(plain.unwrap_or_default()), SinglePart::html)
    };
    let with_attachments = |parts| attachments.iter().cloned().fold(parts, MultiPart::singlepart);
    let built = match (plain, html, attachments.is_empty()) {
        (Some(plain), Some(html), true) => head.multipart(MultiPart::alternative_plain_html(plain, html)),
        (Some(plain), Some(html), false) => head
            .multipart(with_attachments(MultiPart::mixed().multipart(MultiPart::alternative_plain_html(plain, html)))),
        (plain, html, true) => head.singlepart(single(plain, html)),
        (plain, html, false) => head.multipart(with_attachments(MultiPart::mixed().singlepart(single(plain, html)))),
    };
    built.map_err(|error| refuse(format!("the mail cannot be made: {error}; check `from` and `to`")))
}

fn head(parameters: &Json, subject: Option<String>, step: &StepContext) -> Result<MessageBuilder, StepError> {
    let [from] = <[_; 1]>::try_from(mailboxes(parameters, "from")?)
        .map_err(|_| refuse("`from` must be one address; correct it"))?;
    let id = format!(
        "<{}@{}>",
        step.idempotency_key(),
        Some(from.email.domain()).filter(|name| name.is_ascii()).unwrap_or("arcrun.invalid")
    );
    let mut head = Message::builder().message_id(Some(id)).from(from);
    head = mailboxes(parameters, "to")?.into_iter().fold(head, MessageBuilder::to);
    head = mailboxes(parameters, "cc")?.into_iter().fold(head, MessageBuilder::cc);
    head = mailboxes(parameters, "bcc")?.into_iter().fold(head, MessageBuilder::bcc);
    head = mailboxes(parameters, "reply_to")?.into_iter().fold(head, MessageBuilder::reply_to);
    Ok(subject.into_iter().fold(head, |head, subject| head.subject(on_one_line("the subject", &subject, step))))
}

fn mailboxes(parameters: &Json, name: &str) -> Result<Vec<Mailbox>, StepError> {
    let (given, mut found) = (parameters.get_or_null(name), Vec::new());
    let items = if given.kind() == Kind::List {
        given.items().collect()
    } else {
        Vec::from_iter(Some(given).filter(|given| !given.is_null()))
    };
    for text in items.iter().map(Json::as_text).filter(|text| !text.trim().is_empty()) {
        let parsed = text.trim().parse::<Mailboxes>().ok().filter(|_| !text.trim().contains(char::is_control));
        found.extend(parsed.ok_or_else(|| {
            refuse(format!(
                "`{name}` holds {:?}, which is no address; write it like `Ada <ada@example.com>`",
                cut(&text, 100)
            ))
        })?);
    }
    Ok(found)
}

fn on_one_line(what: &str, text: &str, step: &StepContext) -> String {
    let text = text.trim_end_matches(['\r', '\n']);
    if text.contains(['\r', '\n']) {
        step.warn("line_break_removed", &format!("{what} holds a line break, which was sent as a space"));
    }
    text.replace("\r\n", " ").replace(['\r', '\n'], " ")
}

async fn attachments(given: &Json, step: &StepContext) -> Result<Vec<SinglePart>, StepError> {
    if !matches!(given.kind(), Kind::List | Kind::Null) {
        return Err(refuse(r#"`attachments` must be a list; write it like ["{{get.body}}"]"#));
    }
    let (mut parts, mut size) = (Vec::new(), 0);
    for (at, item) in Vec::from_iter(given.items()).into_iter().enumerate() {
        let content = if FileValue::of(&item).is_some() { item.clone() } else { item.get_or_null("content") };
        let file = FileValue::of(&content);
        let name = item
            .get_or_null("name")
            .as_str()
            .map(String::from)
            .or(file.clone().map(|file| file.name.unwrap_or_else(|| "attachment".into())));
        let Some(name) = name.filter(|_| !content.is_null()) else {
            return Err(refuse(format!(
                "`attachments.{at}` is neither a file value nor `{{name, content}}`; correct its template"
            )));
        };
        let guessed = mime_guess::from_path(&name).first();
        let (bytes, media_type) = match file {
            Some(file) if file.media_type != "application/octet-stream" => {
                (bytes_of(&file, step).await?, file.media_type)
            }
            Some(file) => (bytes_of(&file, step).await?, guessed.map_or(file.media_type, |kind| kind.to_string())),
            None => (
                content.as_text().as_bytes().to_vec(),
                format!("{}; charset=utf-8", guessed.unwrap_or(mime::TEXT_PLAIN)),
            ),
        };
        size += bytes.len();
        if size > VALUE_BYTES {
            return Err(refuse(format!(
                "the attachments are past the limit of {} MiB; send a link instead",
                VALUE_BYTES >> 20
            )));
        }
        let media_type = ContentType::parse(&media_type).or_else(|_| ContentType::parse("application/octet-stream"))?;
        // Any other encoding lets servers change the ends of lines.
        let body = Body::new_with_encoding(bytes, ContentTransferEncoding::Base64).unwrap_or_else(Body::new);
        parts.push(Attachment::new(on_one_line("an attachment's name", &name, step)).body(body, media_type));
    }
    Ok(parts)
}
