"""Converts cookies between CDP's form and the protocol's."""

from deskfleet_guest.agent.browser.cdp import Json


def from_cdp(cookie: Json) -> Json:
    partition = cookie.get("partitionKey", {})
    return {
        **{key: cookie[key] for key in ("name", "value", "domain", "path", "secure", "priority")},
        "expires": None if cookie["session"] else cookie["expires"],
        "http_only": cookie["httpOnly"],
        "same_site": cookie.get("sameSite"),
        "partition": partition.get("topLevelSite"),
        "cross_site": partition.get("hasCrossSiteAncestor", False),
    }


def to_cdp(cookie: Json) -> Json:
    partition = {"topLevelSite": cookie["partition"], "hasCrossSiteAncestor": cookie["cross_site"]}
    converted = {
        **{key: cookie[key] for key in ("name", "value", "domain", "path", "secure", "priority")},
        "expires": cookie["expires"],
        "httpOnly": cookie["http_only"],
        "sameSite": cookie["same_site"],
        "partitionKey": partition if cookie["partition"] else None,
    }
    return {key: value for key, value in converted.items() if value is not None}
