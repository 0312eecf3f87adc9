"""The template environment. Everything that a template prints is escaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from hivcohort.report.formats import FILTERS


def environment() -> Environment:
    templates = Environment(
        loader=PackageLoader("hivcohort", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {function.__name__: function for function in FILTERS}
    return templates
