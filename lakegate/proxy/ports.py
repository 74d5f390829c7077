"""Listening sockets. Each worker has its own on a port that they share."""

import asyncio
import socket
from collections.abc import Callable

from lakegate.config import Address

Port = Address | socket.socket

BACKLOG = 1024


def bind(address: Address, *, is_shared: bool = False) -> socket.socket:
    """It may wait for a name to be resolved. The system spreads connections over sockets that share a port."""
    found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
    family, _, _, _, where = min(found, key=lambda each: each[0] != socket.AF_INET)
    return socket.create_server(where, family=family, backlog=BACKLOG, reuse_port=is_shared)


def reserve(address: Address) -> socket.socket:
    """Takes no connections, and leaves the port only to sockets that share it."""
    with bind(address) as alone:  # or a second server would share the port in silence
        family, where = alone.family, alone.getsockname()
    holder = socket.socket(family)
    try:
        if family == socket.AF_INET6:
            holder.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, True)  # as `bind` does
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, True)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)  # past an earlier server's closed connections
        holder.bind(where)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, False)
    except OSError:
        holder.close()
        raise
    return holder


async def open_listener(port: Port) -> socket.socket:
    return await asyncio.to_thread(bind, port) if isinstance(port, Address) else port


async def accept(port: Port, new_connection: Callable[[], asyncio.BaseProtocol]) -> asyncio.Server:
    loop = asyncio.get_running_loop()
    if isinstance(port, Address):
        return await loop.create_server(new_connection, *port, backlog=BACKLOG)
    return await loop.create_server(new_connection, sock=port, backlog=BACKLOG)


def address_of(port: Port, bound: tuple[str, int]) -> Address:
    """With the host as it was asked for, and the port as it was bound."""
    return Address(port.host if isinstance(port, Address) else bound[0], bound[1])


def cannot_listen(address: Address, error: OSError) -> str:
    return (
        f"cannot listen on {address}: {(error.strerror or str(error)).rpartition(': ')[2].partition(' (')[0].lower()}"
    )
