from axe_playwright_python.sync_playwright import Axe


def serious_violations(page):
    """What axe finds serious or critical on the page as it is now, each with the elements at fault."""
    found = Axe().run(page).response["violations"]
    return [
        (each["id"], [node["html"][:200] for node in each["nodes"][:3]])
        for each in found
        if each["impact"] in ("serious", "critical")
    ]
