"""The moves of a camera that was knocked or turned."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mmhen.behaviour.measures.base import Measure, Tables
from mmhen.errors import option_name
from mmhen.recordings.observation.camera import CameraPath, whole_moves
from mmhen.recordings.observation.scenes import CameraMove
from mmhen.report.tables import Section, Table
from mmhen.structures import Mask

if TYPE_CHECKING:
    from mmhen.behaviour.report.page import ReportPage
    from mmhen.behaviour.study import Study

_COLUMNS = ["start_s", "end_s", "shift_x_px", "shift_y_px", "turn_degrees", "zoom", "share_in_view"]
_SHOWN_MOVES = 20


class CameraMoves(Measure):
    def tables(self) -> Tables:
        camera = self._camera
        rows = [_row(camera, move) for move in whole_moves(camera.moves)]
        return {"camera_moves": pd.DataFrame(rows, columns=_COLUMNS, dtype=float)}

    def totals(self) -> dict[str, Any]:
        """The least share of the first view, without its exclusions, that was shown in the observed time."""
        camera = self._camera
        moves = camera.moves_in(self.context.observed.edges)
        shares = (camera.share_in_view(move, Mask.from_pixels(self.context.included)) for move in moves)
        return {"share_in_view": min(shares, default=1.0)}

    def picture_data(self) -> dict[str, Any]:
        return {"camera_is_fixed": self._camera.is_fixed, "lost_zones": self.context.lost_zones}

    @staticmethod
    def cautions(study: "Study") -> list[str]:
        cautions = []
        for one in study.measures:
            name = study.labels[one.recording.name]
            moves = one.tables["camera_moves"]
            if not one.picture_data["camera_is_fixed"]:
                cautions.append(
                    f"{name}: the camera keeps moving. Positions therefore refer to the picture and not to "
                    "the pen, and activity is measured only while the camera is still."
                )
            elif len(moves):
                cautions.append(
                    f"{name}: the camera moved after {moves['start_s'].iloc[0]:.0f} s. All positions refer "
                    f"to its first view, of which {moves['share_in_view'].min():.0%} or more stayed in the "
                    "picture."
                )
            if lost := one.picture_data["lost_zones"]:
                cautions.append(
                    f"{name}: the camera did not keep these zones in view, so they have no figures: "
                    f"{', '.join(lost)}. Draw them within the part that stayed in view, or end the analysis "
                    f"before the move with {option_name('until')}."
                )
        return cautions

    @staticmethod
    def sections(page: "ReportPage") -> list[Section]:
        moves = page.study.table("camera_moves").head(_SHOWN_MOVES)
        rows = [
            [
                page.study.labels[move["recording"]],
                f"{move['start_s']:.1f} s",
                f"{math.hypot(move['shift_x_px'], move['shift_y_px']):.0f} px",
                f"{abs(move['turn_degrees']):.1f}°",
                f"{move['share_in_view']:.0%}",
            ]
            for move in moves.to_dict("records")
        ]
        header = ["Recording", "After", "Shift", "Turn", "Share of first\nview still shown"]
        note = "Each move is measured from the first view. camera_moves.csv lists every move."
        return [Section("Camera moves", [Table("Camera moves", header, rows, [note])])] if rows else []

    @property
    def _camera(self) -> CameraPath:
        survey = self.context.survey
        return survey.camera if survey else CameraPath(self.context.recording.size)


def _row(camera: CameraPath, move: CameraMove) -> list[float]:
    """How the scene lies in the picture after a move."""
    matrix = np.linalg.inv(move.after)
    middle = np.array([camera.size.width / 2, camera.size.height / 2, 1])
    across, down, _ = (matrix @ middle - middle).round(1)
    turn = math.degrees(math.atan2(matrix[1, 0], matrix[0, 0]))
    zoom = math.hypot(*matrix[:2, 0])
    return [
        move.start_s,
        move.end_s,
        across,
        down,
        round(turn, 1),
        round(zoom, 3),
        camera.share_in_view(move),
    ]
