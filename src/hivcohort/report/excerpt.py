"""What a manuscript takes from a section: its methods, flow, Table 1, opening and main results."""

from base64 import b64encode
from collections.abc import Iterable, Mapping
from typing import Any

from lxml import html
from lxml.html.builder import DIV, P
from matplotlib.figure import Figure

from hivcohort.report.page import parsed
from hivcohort.report.style import for_print


def excerpt(parts: Mapping[str, Any], figures: Mapping[str, Figure]) -> dict[str, str]:
    """HTML cut from the rendered section, so that it says nothing that the report does not.

    Each image holds its figure as a PNG and a PDF.
    """
    answer, body = parsed(parts["answer"]), parsed(parts["body"])
    methods = _markup(body.find_class("manuscript"))
    results = DIV(*(P(flow.get("aria-label")) for flow in body.find_class("flow")))
    results.extend([*body.find_class("characteristics"), answer])
    for part in body.findall("details"):
        if main := part.find_class("main"):
            heading = part.find("summary/h3")
            heading.tag = "h4"
            results.extend([heading, *main, *part.find_class("caution")])
    _as_prose(results)
    for image in results.iter("img"):
        files = for_print(figures[image.attrib.pop("data-file").removesuffix(".svg")])
        del image.attrib["src"]
        image.attrib.update({f"data-{kind}": b64encode(data) for kind, data in files.items()})
    return {"methods": methods, "results": _markup([results])}


def _as_prose(results: html.HtmlElement) -> None:
    """A headline becomes the first sentence of its paragraph, and R's dissent a caution."""
    for badge in results.find_class("badge"):
        if "differ" in badge.classes:
            badge.getparent().addprevious(caution := html.Element("p", {"class": "caution"}))
            caution.text = f"{badge.text.removeprefix('✗ ')} for the result below."
        badge.drop_tree()
    for headline in results.find_class("headline"):
        stop = "" if headline.text_content().rstrip().endswith(".") else "."
        joined = html.fromstring(f"{_markup([headline]).removesuffix('</p>').rstrip()}{stop} </p>")
        joined.tail, following = headline.tail, headline.getnext()
        headline.getparent().replace(headline, joined)
        if following is not None and following.tag == "p" and not following.classes:
            joined.append(following)
            following.drop_tag()


def _markup(nodes: Iterable[html.HtmlElement]) -> str:
    return "".join(html.tostring(node, encoding="unicode", with_tail=False) for node in nodes)
