"""Wrappers that Gymnasium lacks: imperfect sensors, agents, recordings and figures."""

from hydroenv.wrappers.agents import AgentsAsEnvs
from hydroenv.wrappers.paraview import ParaViewWriter
from hydroenv.wrappers.plotter import Plotter
from hydroenv.wrappers.recorder import Recorder, VectorRecorder
from hydroenv.wrappers.sensors import SensorDelay, SensorNoise, VectorSensorDelay, VectorSensorNoise

__all__ = [
    "AgentsAsEnvs",
    "ParaViewWriter",
    "Plotter",
    "Recorder",
    "SensorDelay",
    "SensorNoise",
    "VectorRecorder",
    "VectorSensorDelay",
    "VectorSensorNoise",
]
