import shutil
import subprocess

import pytest

from selfright.network.firewall import COMMAND, suggest

MANY = [f"10.0.9.{host}" for host in range(20)]
RULES = [
    ((["10.0.0.1"], ["10.0.0.2"], ["tcp/502"], False), "ip saddr 10.0.0.1 ip daddr 10.0.0.2 tcp dport 502 drop"),
    ((["10.0.0.1"], MANY, ["udp/161", "udp/53"], False), "ip saddr 10.0.0.1 udp dport { 53, 161 } drop"),
    ((["2001:db8::1"], MANY, ["icmp"], False), "ip6 saddr 2001:db8::1 meta l4proto ipv6-icmp drop"),
    ((["fe80::1%x; flush ruleset"], MANY, ["tcp/1; x"], False), "ip6 saddr fe80::1 drop"),
    ((MANY[:2], MANY, [], False), "ip saddr { 10.0.9.0, 10.0.9.1 } drop"),
    (
        (MANY, ["10.0.0.2"], ["tcp/80"], True),
        "ip daddr 10.0.0.2 tcp dport 80 ct state new limit rate over 10/second drop",
    ),
]


@pytest.mark.parametrize(("incident", "rule"), RULES)
def test_a_rule_holds_only_what_was_parsed(incident, rule):
    assert suggest(*incident) == f"{COMMAND} {rule}"


@pytest.mark.parametrize("sources", [["10.0.0.1; reboot"], ["999.0.0.1"], ["0.0.0.0"], ["2001:db8::1"], MANY, []])
def test_no_rule_is_better_than_a_wrong_one(sources):
    assert suggest(sources, ["10.0.0.2"], ["tcp/80"], False) is None


@pytest.mark.skipif(not shutil.which("nft"), reason="needs nftables")
def test_nftables_parses_the_rules():
    def complaints(rules):
        script = "add table inet filter\nadd chain inet filter forward\n" + "\n".join(rules) + "\n"
        return subprocess.run(["nft", "--check", "-f", "-"], input=script, capture_output=True, text=True).stderr

    if complaints([]):
        pytest.skip("nft may not check rules here")
    assert "syntax error" in complaints(["insert rule inet filter forward ip sadr 10.0.0.1 drop"])
    assert complaints(suggest(*incident).removeprefix("nft ") for incident, _ in RULES) == ""
