"""Certificates, read at start-up so that a mistake in one is named then."""

import ssl

from pipeline.outputs.settings import Securable
from sources.errors import InputError


def tls_context(settings: Securable) -> ssl.SSLContext | None:
    if not settings.is_secure:
        return None
    try:
        context = ssl.create_default_context(cafile=settings.ca)
    except OSError as error:
        raise InputError(f"ca: {settings.ca} is not a readable PEM file; check it") from error
    if settings.certificate:
        password = settings.key_password.get_secret_value() if settings.key_password else ""
        try:
            context.load_cert_chain(settings.certificate, settings.key, password)
        except OSError as error:
            raise InputError(
                f"certificate: {settings.certificate} cannot be loaded; check that it and `key` "
                "are readable PEM files, and `key_password`"
            ) from error
    return context
