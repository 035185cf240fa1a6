"""How memory is stored."""

from pydantic import BaseModel, Field


class MemorySettings(BaseModel):
    vecna_dedup_window_min: float = Field(
        5, ge=0, le=525_600, description="Minutes in which a repeated write is stored once. 0 turns this off."
    )
