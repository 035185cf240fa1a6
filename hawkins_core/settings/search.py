"""How memory is searched."""

from pydantic import BaseModel, Field

from hawkins_core.settings.fields import Token, WebAddress


class SearchSettings(BaseModel):
    vecna_embedder: str = Field(
        "Xenova/all-MiniLM-L6-v2", description="A hub model, a local folder, `openai:MODEL`, or `none`."
    )
    vecna_embedder_url: WebAddress | None = Field(None, description="The endpoint for `openai:MODEL`.")
    vecna_embedder_key: Token | None = Field(None, description="The API key for `openai:MODEL`.")
