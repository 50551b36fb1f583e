"""Renders a feed with Jinja, and parses and searches it with lxml."""

import jinja2
from arguments import PASSES
from lxml import etree

template = jinja2.Template("<feed>{% for id in ids %}<item id='{{ id }}'>Item {{ id }}</item>{% endfor %}</feed>")
for step in range(PASSES):
    feed = etree.fromstring(template.render(ids=range(step, step + 100)))
    print(len(feed.xpath("//item[@id mod 3 = 0]/text()")), len(etree.tostring(feed)))
