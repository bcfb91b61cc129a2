from deskfleet.doctor import prove_boundary


async def test_a_guest_reaches_its_allowed_site_and_nothing_else(backend, image, settings):
    findings = await prove_boundary(backend, image, settings)
    assert [finding for finding in findings if not finding.ok] == []
    assert [finding.subject for finding in findings] == [
        "allowed site",
        "unlisted site",
        "direct connection",
        "other port",
        "DNS",
        "neighbour",
        "namespace",
    ]
