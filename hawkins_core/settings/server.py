"""The HTTP server, and its clients."""

from pydantic import BaseModel, Field

from hawkins_core.settings.fields import Token, WebAddress


class ServerSettings(BaseModel):
    vecna_host: str = Field("127.0.0.1", description="The address that `vecna serve` listens on.")
    vecna_port: int = Field(8765, ge=0, le=65_535, description="The port that `vecna serve` listens on.")
    vecna_url: WebAddress = Field("http://127.0.0.1:8765", description="Where clients find the server.")
    vecna_auth_token: Token | None = Field(None, description="The bearer token.")
    vecna_allow_insecure: bool = Field(False, description="`1` serves without a token, on loopback only.")
    vecna_timeout_ms: int = Field(10_000, gt=0, description="How long a client waits for a reply.")
