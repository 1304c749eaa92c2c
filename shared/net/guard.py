"""Checks every RPC's caller against the federation file. A method that no rule names is refused."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from shared import logs
from shared.errors import InputError, MergeworthError
from shared.logs import log
from shared.net.federation import SITES, Card, Federation
from shared.net.wire import PROTOCOL, PROTOCOL_KEY

Rule = Callable[[Card], bool]

caller: ContextVar[Card] = ContextVar("caller")


class Refusal(MergeworthError):
    """Ends an RPC with this code and text."""

    def __init__(self, code: grpc.StatusCode, why: str) -> None:
        super().__init__(why)
        self.code = code


class Guard(grpc.aio.ServerInterceptor):
    def __init__(self, federation: Federation, rules: Mapping[str, Rule]) -> None:
        """`rules` says, by service, who may call it."""
        self._rules, self._cards = rules, {card.certificate.encode(): card for card in federation.members}

    def _admit(self, method: str, context: grpc.aio.ServicerContext) -> Card:
        # TLS alone would also pass a certificate that a member had signed, so compare the whole of it.
        card = self._cards.get(next(iter(context.auth_context().get("x509_pem_cert", ())), b""))
        if card is None:
            raise Refusal(grpc.StatusCode.UNAUTHENTICATED, "this certificate is not in the federation file.")
        service = method.split("/")[1]
        if service not in self._rules or not self._rules[service](card):
            raise Refusal(grpc.StatusCode.PERMISSION_DENIED, f"wrong role: {card} may not call {method}.")
        spoken = dict(context.invocation_metadata() or ()).get(PROTOCOL_KEY, "none")
        if card.role in SITES and service.endswith(("Dispatch", "Exchange")) and spoken != str(PROTOCOL):
            why = f"incompatible versions: {card} speaks protocol {spoken[:20]}, and its peer {PROTOCOL}."
            raise Refusal(grpc.StatusCode.FAILED_PRECONDITION, f"{why} Upgrade the older one.")
        return card

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: grpc.HandlerCallDetails
    ) -> Any:
        if (handler := await continuation(handler_call_details)) is None:
            return None
        method = handler_call_details.method
        shape = "_".join("stream" if s else "unary" for s in (handler.request_streaming, handler.response_streaming))

        def decode(data: bytes) -> Any:
            try:
                return handler.request_deserializer(data)
            except DecodeError:
                raise InputError("the message is malformed.") from None

        async def guarded(request: Any, context: grpc.aio.ServicerContext) -> Any:
            try:
                caller.set(self._admit(method, context))
                if not handler.request_streaming:
                    request = decode(request)
                answer = getattr(handler, shape)(request, context)
                if not inspect.isasyncgen(answer):
                    return await answer
                async for message in answer:
                    await context.write(message)
                return None
            except grpc.aio.AbortError:
                raise
            except Exception as error:
                if context.done():
                    return None
                log.warning("request refused", method=method, cause=logs.cause(error))
                await context.abort(*_for_caller(error))

        # A lone request stays undecoded until its caller is admitted.
        return handler._replace(request_deserializer=decode if handler.request_streaming else None, **{shape: guarded})


def _for_caller(error: Exception) -> tuple[grpc.StatusCode, str]:
    """gRPC would send any exception's text to the caller."""
    if isinstance(error, Refusal):
        return error.code, str(error)
    if isinstance(error, InputError):
        return grpc.StatusCode.INVALID_ARGUMENT, str(error)[:2000]
    return grpc.StatusCode.INTERNAL, "the node failed. Its own log says why."
