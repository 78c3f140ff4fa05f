"""The base of everything that is stored as JSON: frozen, checked, and plain about mistakes."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from aal_dash.core.errors import Error


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise Error(self._explain(error)) from None

    @classmethod
    def _explain(cls, error: ValidationError) -> str:
        first = error.errors()[0]
        field = ".".join(str(part) for part in first["loc"])
        if first["type"] == "extra_forbidden":
            return f"there is no field {field!r}; the fields are {', '.join(cls.model_fields)}"
        if first["type"] == "value_error":
            cause = str(first["ctx"]["error"])
        elif first["type"] == "missing":
            cause = "a value is needed"
        else:
            cause = f"{first['msg']}, not {first['input']!r}"
        return f"{first['loc'][0]}: {cause}" if field else cause

    def dump(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def but(self, **changes: Any) -> Self:
        """A checked copy with some fields changed."""
        return type(self)(**{**dict(self), **changes})
