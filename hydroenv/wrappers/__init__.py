"""Wrappers that Gymnasium lacks: imperfect sensors, and recordings and figures of a run."""

from hydroenv.wrappers.paraview import ParaViewWriter
from hydroenv.wrappers.plotter import Plotter
from hydroenv.wrappers.recorder import Recorder, VectorRecorder
from hydroenv.wrappers.sensors import SensorDelay, SensorNoise, VectorSensorDelay, VectorSensorNoise

__all__ = [
    "ParaViewWriter",
    "Plotter",
    "Recorder",
    "SensorDelay",
    "SensorNoise",
    "VectorRecorder",
    "VectorSensorDelay",
    "VectorSensorNoise",
]
