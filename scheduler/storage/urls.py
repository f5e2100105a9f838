"""Every request to an address that a user gave passes this guard against private networks."""

import ipaddress
import socket
import time
from collections.abc import Iterator

import httpx
from django.conf import settings

MOST_REDIRECTS = 5
MOST_SECONDS = 3600
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


class Forbidden(Exception):
    """The URL may not be fetched."""


class Unreachable(Exception):
    """The URL gave no file."""


def is_allowed(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        carried = ipaddress.IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or carried or address
    if any(address in ipaddress.ip_network(each) for each in settings.URL_INPUT_NETWORKS):
        return True
    site_local = isinstance(address, ipaddress.IPv6Address) and address.is_site_local
    return address.is_global and not (address.is_multicast or address.is_reserved or site_local)


def parse_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
        host = url.host
    except (httpx.InvalidURL, UnicodeError) as error:
        raise Forbidden(f"This is not a URL: {error}.") from None
    if url.scheme not in ("http", "https") or not host:
        raise Forbidden("Give a URL that starts with http:// or https://.")
    if not 0 < (url.port or 80) < 65536:
        raise Forbidden("A port is a number from 1 to 65535.")
    return url


def addresses_of(url: httpx.URL) -> list[str]:
    """The host's addresses, if every one of them is allowed."""
    try:
        found = socket.getaddrinfo(url.raw_host, None, type=socket.SOCK_STREAM)
    except OSError:
        raise Unreachable(f"The host {url.host} was not found.") from None
    addresses = [str(entry[4][0]) for entry in found]
    if not all(map(is_allowed, addresses)):
        raise Forbidden(
            f"{url.host} is a private address. Upload the file, or ask an admin to allow it."
        )
    return addresses


def download(text: str) -> Iterator[bytes]:
    url, give_up, size = parse_url(text), time.monotonic() + MOST_SECONDS, 0
    try:
        # No connection is kept: one checked for a host's name must not serve another's.
        limits = httpx.Limits(max_keepalive_connections=0)
        with httpx.Client(trust_env=False, timeout=10, limits=limits) as client:
            for _ in range(MOST_REDIRECTS + 1):
                response = _get(client, url)
                if not response.has_redirect_location:
                    break
                response.close()
                url = parse_url(str(url.join(response.headers["location"])))
            if response.status_code != 200:
                raise Unreachable(f"{url.host} answered with status {response.status_code}.")
            for chunk in response.iter_bytes():
                size += len(chunk)
                if size > settings.MOST_FILE_BYTES or time.monotonic() > give_up:
                    most = f"{settings.MOST_FILE_BYTES >> 30} GB and {MOST_SECONDS} s"
                    raise Unreachable(f"A download may take at most {most}.")
                yield chunk
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Unreachable(f"{url.host} did not answer properly: {error}.") from None


def _get(client: httpx.Client, url: httpx.URL) -> httpx.Response:
    """Connect to the very address that was checked, so a changed DNS answer cannot redirect us."""
    *others, last = [
        client.build_request(
            "GET",
            url.copy_with(host=address),
            headers={"Host": url.netloc.decode(), "Accept-Encoding": "identity"},
            extensions={"sni_hostname": url.raw_host.decode()},
        )
        for address in addresses_of(url)[:3]
    ]
    for request in others:
        try:
            return client.send(request, stream=True)
        except (httpx.ConnectError, httpx.ConnectTimeout):
            continue
    return client.send(last, stream=True)
