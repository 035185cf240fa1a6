"""The routes that a host's hooks call."""

from hawkins.http.endpoint import Endpoint

ENDPOINTS: tuple[Endpoint, ...] = ()
