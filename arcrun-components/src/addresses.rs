//! Which addresses a workflow may reach. The rule is applied after a name is resolved, so no name gets round it.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::LazyLock;

use ipnet::IpNet;

use crate::settings::Settings;

/// Link-local ranges, and the two addresses outside them at which clouds serve a machine's keys.
static LINK_LOCAL: LazyLock<Vec<IpNet>> =
    LazyLock::new(|| networks("169.254.0.0/16 fe80::/10 100.100.100.200/32 fd00:ec2::254/128"));
/// Loopback, private, shared, multicast and reserved ranges.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    networks(
        "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 172.16.0.0/12 192.0.0.0/24 192.168.0.0/16 198.18.0.0/15 224.0.0.0/3 \
         ::/96 64:ff9b:1::/48 fc00::/7 fec0::/10 ff00::/8",
    )
});

fn networks(list: &str) -> Vec<IpNet> {
    list.split_whitespace().filter_map(|network| network.parse().ok()).collect()
}

#[derive(Debug)]
pub(crate) struct Forbidden(IpAddr);

impl std::fmt::Display for Forbidden {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (address, network) = (self.0, IpNet::from(self.0));
        write!(
            f,
            "the address {address} is not public, and not allowed; allow it with `--allow-net {network}` (`Settings::allow_net`)"
        )
    }
}

impl std::error::Error for Forbidden {}

pub(crate) fn check(settings: &Settings, address: IpAddr) -> Result<(), Forbidden> {
    let address = unwrap_v4(address);
    let is_in = |networks: &[IpNet]| networks.iter().any(|network| network.contains(&address));
    let is_allowed =
        is_in(&settings.networks) || (!is_in(&LINK_LOCAL) && (settings.is_personal || !is_in(&NOT_PUBLIC)));
    if is_allowed { Ok(()) } else { Err(Forbidden(address)) }
}

/// Resolves a name to those of its addresses that are allowed. If it has only others, the error is a [`Forbidden`].
///
/// Connect to these addresses and not to the name, which a second look-up could resolve to others.
pub(crate) async fn resolve(
    settings: &Settings,
    name: &str,
) -> Result<Vec<SocketAddr>, Box<dyn std::error::Error + Send + Sync>> {
    let found = tokio::net::lookup_host((name, 0)).await?;
    let (allowed, refused): (Vec<_>, Vec<_>) = found.partition(|found| check(settings, found.ip()).is_ok());
    match refused.first().filter(|_| allowed.is_empty()) {
        Some(refused) => Err(Forbidden(refused.ip()).into()),
        None => Ok(allowed),
    }
}

/// The addresses at which a step may reach a server, with the credentials that it carries.
#[cfg(any(feature = "mail", feature = "sql"))]
pub(crate) async fn of_server(
    settings: &Settings,
    host: &str,
    port: u16,
    step: &arcrun_core::StepContext,
) -> Result<Vec<SocketAddr>, arcrun_core::StepError> {
    step.check_host(host, port)?;
    match resolve(settings, host.trim_matches(['[', ']'])).await {
        Ok(found) => Ok(found.into_iter().map(|found| SocketAddr::new(found.ip(), port)).collect()),
        Err(error) if error.is::<Forbidden>() => Err(crate::support::refuse(error.to_string())),
        Err(error) => {
            Err(arcrun_core::StepError::new(format!("{host} cannot be found: {error}; check its name, then retry")))
        }
    }
}

/// The IPv4 address that a mapped or NAT64 address leads to.
fn unwrap_v4(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            Ipv4Addr::from_bits(v6.to_bits() as u32).into()
        }
        other => other.to_canonical(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_address_needs_its_own_grant() {
        let granted = Settings::restricted()
            .allow_net("169.254.0.0/16".parse().unwrap())
            .allow_net("10.1.0.0/16".parse().unwrap());
        for (addresses, expected) in [
            ("93.184.216.34 2606:4700::1111 ::ffff:8.8.8.8 172.32.0.1", [true, true, true]),
            (
                "127.0.0.1 ::1 0.0.0.0 :: 10.2.0.1 172.16.0.1 192.168.1.1 100.64.0.1 fd12::1 ::ffff:127.0.0.1 64:ff9b::a00:1",
                [false, true, false],
            ),
            ("10.1.2.3", [false, true, true]),
            ("169.254.169.254 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe", [false, false, true]),
            ("fe80::1 fd00:ec2::254 100.100.100.200", [false, false, false]),
        ] {
            for address in addresses.split(' ') {
                let allowed = [&Settings::restricted(), &Settings::personal(), &granted]
                    .map(|settings| check(settings, address.parse().unwrap()).is_ok());
                assert_eq!(allowed, expected, "{address}");
            }
        }
    }
}
