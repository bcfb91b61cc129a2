"""Checks on what a survey says of a page's elements."""


async def assert_locators_lead_back(reader, element):
    for locator in element.locators:
        assert locator.ref is None
        found = await reader.resolve_locator(locator, field=element.is_field, timeout=0)
        assert found == element.ref, locator
