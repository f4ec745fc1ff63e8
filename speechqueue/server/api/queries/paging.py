"""The query parameters of a list that comes in pages."""

from pydantic import BaseModel, Field, ValidationInfo, field_validator

from speechqueue.server.urls import link


class Paging(BaseModel):
    limit: int = Field(100, ge=1, le=1000, description="The most rows on the page.")
    offset: int = Field(0, ge=0, le=10**9, description="How many rows to skip at the start.")
    cursor: str | None = Field(None, description="Where to go on. A page's `next` has it.")

    @field_validator("cursor")
    @classmethod
    def _check_one_start(cls, cursor: str | None, info: ValidationInfo) -> str | None:
        if cursor and info.data.get("offset"):
            raise ValueError("it says where the page starts; leave out offset")
        return cursor

    @property
    def span(self) -> tuple[int, int, str | None]:
        return self.limit, self.offset, self.cursor

    def next_page(self, path: str, cursor: str | None) -> str | None:
        """Return the address of the same list from that cursor on."""
        same = self.model_dump(mode="json", exclude={"offset", "cursor"})
        return cursor and link(path, **same, cursor=cursor)
