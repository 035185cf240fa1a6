"""How runs are executed."""

from pydantic import BaseModel, Field


class RunSettings(BaseModel):
    vines_lease_seconds: float = Field(
        30, gt=0, le=86_400, description="How long a silent worker keeps a run before another may take it."
    )
