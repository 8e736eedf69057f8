"""Reading verdict.json back, to learn which model a sweep has saved."""

from pathlib import Path

from dropsweep.core.setting import Condition
from dropsweep.core.trial import Role
from dropsweep.errors import DropsweepError
from dropsweep.storage.layout import VERDICT_FILE
from dropsweep.system.files import read_json


def delivered_role(folder: Path, condition: Condition) -> Role | None:
    """The role whose model is in recommended/. None if the folder does not say."""
    path = folder / VERDICT_FILE
    if not path.exists():
        return None
    try:
        stored = read_json(path)
        for verdict in stored.get("conditions", [stored]):
            if condition.is_part_of(verdict.get("condition", {})):
                name = verdict.get("model", verdict["recommendation"])
                return Role(name) if name else None
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise DropsweepError(f"{path} is damaged. Restore it from a copy, or delete it.") from error
    return None
