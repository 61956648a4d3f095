"""The tabs of the page, in their order. Each has a module here, and one of its name in static/views."""

from mmhen.review.view import View
from mmhen.review.views.birds import BirdsView
from mmhen.review.views.clips import ClipsView
from mmhen.review.views.floor import FloorView
from mmhen.review.views.scans import ScansView
from mmhen.review.views.zones import AnalysisZonesView, TeachingZonesView

VIEWS: list[type[View]] = [
    BirdsView,
    TeachingZonesView,
    ClipsView,
    ScansView,
    AnalysisZonesView,
    FloorView,
]
