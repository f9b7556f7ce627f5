"""Opens tieout's pages in a browser, as a reader would."""

import shlex

PHONE = {"viewport": {"width": 390, "height": 800}}


def opened(browser, file, **options):
    """Fail if the page loads anything else, logs a problem, or is wider than its window."""
    page, requests, problems = browser.new_page(**options), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.goto(file.as_uri())
    assert (requests, problems) == ([file.as_uri()], [])
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    return page


def report(browser, lab, *arguments, **options):
    lab("report", *arguments, "--out", file := lab.folder / "report.html", expect=0)
    return opened(browser, file, **options)


def pasted(lab, page, place="body"):
    """Run each command that the page offers, as a shell would split it. Return their exit codes."""
    commands = page.locator(f"{place} .command code").all_text_contents()
    return [lab.command(*shlex.split(command)[1:]).code for command in commands]


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]
