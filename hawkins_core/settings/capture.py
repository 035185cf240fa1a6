"""Automatic memory: recall before a turn, and capture after it."""

from pydantic import BaseModel, Field


class CaptureSettings(BaseModel):
    vecna_recall_limit: int = Field(
        5, ge=1, le=100, description="Most fragments that automatic recall brings."
    )
