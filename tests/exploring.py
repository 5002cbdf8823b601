"""For tests of the explorer."""

import html
import http.client
import re
from contextlib import contextmanager
from urllib.parse import parse_qs

from railwright.web import views
from railwright.web.request import Request
from railwright.web.server import Server

HOSTILE = "<img/src=x/onerror=window.hit=1><script>window.hit=1</script>"


@contextmanager
def served(watch, token=None):
    with Server("127.0.0.1", 0, token) as server:
        server.watch = watch
        with server.answering():
            yield server


def fetched(port, path, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request(method, path, headers=headers)
    reply = connection.getresponse()
    return reply.status, reply.read().decode(), reply.headers


def reply_to(watch, url):
    path, _, query = url.partition("?")
    return views.answer(Request(watch.state, path, parse_qs(query)))


def page_at(watch, url):
    reply = reply_to(watch, url)
    if "Location" in reply.headers:
        return page_at(watch, reply.headers["Location"])
    assert reply.status_code == 200, (url, words_of(reply.body.decode()))
    return reply.body.decode()


def words_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def links_of(page):
    return [html.unescape(url).partition("#")[0] for url in re.findall(r'<a [^>]*?href="(/[^"]*)"', page)]


def painted(page):
    """What a drawing says of each of its links, to a screen reader or under the pointer."""
    return [html.unescape(words) for words in re.findall(r'<a href="[^"]*"><title>([^<]*)', page)]


def saved(watch, text):
    """What the terminal is told after an edit."""
    told = []
    watch.source.write_text(text)
    watch.poll(told.append)
    watch.poll(told.append)
    return "\n".join(told)
