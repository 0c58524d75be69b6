"""How the service is run. Each setting is also an environment variable, such as FEWPHOTON_PORT."""

from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from fewphoton.address import HOST, PORT, is_loopback


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FEWPHOTON_")

    data_dir: Path = user_data_path("fewphoton", appauthor=False)
    host: str = Field(default=HOST, min_length=1)
    port: int = Field(default=PORT, ge=0, le=65535)  # 0 takes any free one
    workers: int = Field(default=2, ge=1, le=32)  # processes that learn and design
    config: Path | None = None  # an instrument's file; without one, the simulator
    demo: bool = False
    require_tokens: bool = False  # on loopback too, as behind a proxy
    tls: Path | None = None  # a PEM file with the private key and the certificate
    external_tls: bool = False  # a proxy or a tunnel encrypts

    @property
    def tokens_required(self) -> bool:
        return self.require_tokens or not is_loopback(self.host)

    @property
    def is_plain_text(self) -> bool:
        """On a network."""
        return not (is_loopback(self.host) or self.tls or self.external_tls)
