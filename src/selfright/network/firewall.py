"""An nftables rule for a person to weigh and apply. Only parsed addresses and numbers get into it."""

import re
from collections.abc import Collection
from ipaddress import ip_address

MAX_LISTED = 8  # addresses or ports, beyond which a person would not check each
COMMAND = "nft insert rule inet filter forward"
LIMIT = "ct state new limit rate over 10/second"  # for a flood from too many sources to list


def _listed(names: Collection[str]) -> str:
    return ", ".join(names).join(("{ ", " }")) if len(names) > 1 else next(iter(names))


def suggest(sources: Collection[str], targets: Collection[str], services: Collection[str], flood: bool) -> str | None:
    """None where a rule could not be narrow enough."""
    few_sources, few_targets = (0 < len(names) <= MAX_LISTED for names in (sources, targets))
    if not few_sources and not (flood and few_targets):
        return None
    words, versions = [COMMAND], set()
    for side, names, few in (("saddr", sources, few_sources), ("daddr", targets, few_targets)):
        try:
            # By way of its bytes, since the zone of an IPv6 address may be any text.
            addresses = [ip_address(ip_address(name).packed) for name in names] if few else []
        except ValueError:
            return None
        versions |= {address.version for address in addresses}
        if len(versions) > 1 or any(address.is_unspecified for address in addresses):  # those would stop DHCP
            return None
        if addresses:
            words += ["ip" if versions == {4} else "ip6", side, _listed(sorted(map(str, set(addresses))))]
    ports = [re.fullmatch(r"(tcp|udp)/([0-9]{1,5})", service) for service in services]
    protocols = {port[1] for port in ports if port}
    if all(ports) and len(protocols) == 1 and len(ports) <= MAX_LISTED:
        words += [*protocols, "dport", _listed([str(n) for n in sorted(int(port[2]) for port in ports if port)])]
    elif set(services) == {"icmp"}:
        words += ["meta l4proto", "icmp" if versions == {4} else "ipv6-icmp"]
    return " ".join([*words, *[LIMIT] * (not few_sources), "drop"])
