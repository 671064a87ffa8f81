"""Posts each alert message as JSON, in order, until the far end has taken it."""

import aiohttp

from pipeline.outputs.follower import Follower, OutputFailed, is_late
from pipeline.outputs.settings import WebhookSettings
from pipeline.outputs.tls import tls_context

_TIMEOUT = aiohttp.ClientTimeout(total=10)


class Webhook:
    def __init__(self, settings: WebhookSettings) -> None:
        self._settings, self._tls = settings, tls_context(settings)

    async def run(self, follower: Follower) -> None:
        url = self._settings.url.get_secret_value()
        headers = {name: each.get_secret_value() for name, each in self._settings.headers.items()}
        # Servers close idle connections at a time of their own, which would look like a failure.
        connector = aiohttp.TCPConnector(ssl=self._tls or True, keepalive_timeout=0.5)
        async with aiohttp.ClientSession(
            connector=connector, headers=headers, timeout=_TIMEOUT
        ) as session:
            async for message in follower.messages():
                if message is None or message["event"] not in self._settings.events:
                    continue
                # A server may refuse a key that comes again with another body, so age is a header.
                marks = {
                    "Idempotency-Key": f"{message['journal']}-{message['seq']}",
                    "Irwatch-Late": str(is_late(message)).lower(),
                }
                async with session.post(
                    url, json=message, headers=marks, allow_redirects=False
                ) as reply:
                    if not 200 <= reply.status < 300:
                        raise OutputFailed(f"it answers with HTTP status {reply.status}")
                follower.report(None)
