"""Turns the colour codes of the text report into HTML, or takes them out.

The report has no other control characters: leakline escapes those in the program's names and source.
"""

_RESET = "0"
# Each style is on its own element, so that nothing else in a notebook changes. The colours suit light and dark themes.
_STYLES = {
    "1": "font-weight:bold",
    "2": "opacity:0.7",
    "31": "color:#e5484d",
    "32": "color:#2b9a66",
    "33": "color:#c27c0e",
}


def _runs(text: str) -> list[tuple[list[str], str]]:
    """The runs of the text, each with the styles that hold for it."""
    first, *others = text.split("\x1b[")
    styles: list[str] = []
    runs = [(styles, first)]
    for other in others:
        code, _, words = other.partition("m")
        if code == _RESET:
            styles = []
        elif code in _STYLES:
            styles = [*styles, _STYLES[code]]
        runs.append((styles, words))
    return runs


def to_plain(text: str) -> str:
    return "".join(words for _, words in _runs(text))


def to_html(text: str) -> str:
    parts = []
    for styles, words in _runs(text):
        escaped = words.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        parts.append(f'<span style="{";".join(styles)}">{escaped}</span>' if styles and words else escaped)
    return f'<pre class="leakline" style="white-space:pre-wrap;word-break:normal;margin:0">{"".join(parts)}</pre>'
