"""Parses an HTML report into tags, attributes and text."""

from html.parser import HTMLParser

ACTIVE_TAGS = {"script", "img", "link", "iframe", "object", "embed", "a", "image", "use"}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags = []
        self.attributes = []
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data

    def assert_inert_and_drawable(self):
        assert not ACTIVE_TAGS & set(self.tags)
        assert "url(" not in self.text
        for name, value in self.attributes:
            assert name not in ("src", "href")
            assert not name.startswith("on")
            if name in ("d", "x", "y", "cx", "cy"):
                assert "nan" not in value
                assert "inf" not in value
