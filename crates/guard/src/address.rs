//! Which addresses the gateway may call on a tenant's behalf.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

const fn v4(octets: [u8; 4], prefix: u8) -> IpNet {
    IpNet::V4(Ipv4Net::new_assert(Ipv4Addr::from_octets(octets), prefix))
}

const fn v6(first: u16, second: u16, prefix: u8) -> IpNet {
    IpNet::V6(Ipv6Net::new_assert(Ipv6Addr::new(first, second, 0, 0, 0, 0, 0, 0), prefix))
}

const GLOBAL_V6: IpNet = v6(0x2000, 0, 3);
const NAT64: IpNet = v6(0x64, 0xff9b, 96);
/// What IANA's special-purpose registries do not list as globally reachable, with multicast and tunnels.
const SPECIAL: [IpNet; 19] = [
    v4([0, 0, 0, 0], 8),
    v4([10, 0, 0, 0], 8),
    v4([100, 64, 0, 0], 10),
    v4([127, 0, 0, 0], 8),
    // Azure's host agent, which has a public-looking address.
    v4([168, 63, 129, 16], 32),
    v4([169, 254, 0, 0], 16),
    v4([172, 16, 0, 0], 12),
    v4([192, 0, 0, 0], 24),
    v4([192, 0, 2, 0], 24),
    v4([192, 88, 99, 0], 24),
    v4([192, 168, 0, 0], 16),
    v4([198, 18, 0, 0], 15),
    v4([198, 51, 100, 0], 24),
    v4([203, 0, 113, 0], 24),
    v4([224, 0, 0, 0], 3),
    v6(0x2001, 0, 23),
    v6(0x2001, 0xdb8, 32),
    v6(0x2002, 0, 16),
    v6(0x3fff, 0, 20),
];

/// Public addresses, and the networks that the operator allows besides.
#[derive(Clone, Default)]
pub struct AddressPolicy {
    pub allowed: Vec<IpNet>,
}

impl AddressPolicy {
    pub fn allows(&self, address: IpAddr) -> bool {
        // An IPv6 address that wraps an IPv4 one leads there.
        let address = match address {
            IpAddr::V6(wrapper) if NAT64.contains(&address) => Ipv4Addr::from_bits(wrapper.to_bits() as u32).into(),
            other => other.to_canonical(),
        };
        let is_in = |networks: &[IpNet]| networks.iter().any(|network| network.contains(&address));
        is_in(&self.allowed) || ((address.is_ipv4() || GLOBAL_V6.contains(&address)) && !is_in(&SPECIAL))
    }
}

#[cfg(test)]
mod tests {
    use super::AddressPolicy;

    const NOT_PUBLIC: &str = "0.0.0.0 10.1.2.3 100.100.100.200 127.0.0.1 127.255.255.254 169.254.169.254 172.16.0.1 \
        172.31.255.255 192.168.1.1 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:10.0.0.1 \
        ::ffff:169.254.169.254 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1 fc00::1 fd00:ec2::254 fe80::1 ff02::1";
    const PUBLIC: &str = "1.1.1.1 100.128.0.1 172.32.0.1 192.169.0.1 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808";

    fn allowed<'a>(networks: &[&str], addresses: &'a str) -> Vec<&'a str> {
        let policy = AddressPolicy { allowed: networks.iter().map(|network| network.parse().unwrap()).collect() };
        addresses.split(' ').filter(|address| policy.allows(address.parse().unwrap())).collect()
    }

    #[test]
    fn only_public_addresses_pass_unless_the_operator_allows_more() {
        assert_eq!(allowed(&[], NOT_PUBLIC), [""; 0]);
        assert_eq!(allowed(&[], PUBLIC).join(" "), PUBLIC);
        let expected = ["10.1.2.3", "::ffff:10.0.0.1", "64:ff9b::a00:1", "fc00::1"];
        assert_eq!(allowed(&["10.0.0.0/8", "fc00::/8"], NOT_PUBLIC), expected);
    }
}
