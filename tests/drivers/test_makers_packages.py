"""The emulators offer nothing that the makers' packages lack, so a driver that runs on them uses only real names.

No device factory is called: the packages are only looked at.
"""

import inspect
import re

import nidaqmx
import nidaqmx.system
import pytest
import zaber_motion.ascii
from nidaqmx import task
from nidaqmx.task import channels, collections, triggering
from Swabian import TimeTagger

from fewphoton_drivers import daqmx
from fewphoton_drivers.ports import Ports
from fewphoton_drivers.simulation import emulated_daqmx, emulated_time_tagger, emulated_zaber
from tests.drivers.benches import noiseless


def twins(emulator, *modules, besides=()):
    """Each public class of an emulator, with the maker's class of that name."""
    own = [each for each in vars(emulator).values() if inspect.isclass(each) and each.__module__ == emulator.__name__]
    public = [each for each in own if each.__name__[0] != "_" and each.__name__ not in besides]
    return [(each, next(getattr(m, each.__name__) for m in modules if hasattr(m, each.__name__))) for each in public]


def parameters(function):
    """SWIG hides a signature with defaults behind *args, and lists it in the docstring."""
    found = inspect.signature(function).parameters
    return (
        re.findall(r":param (\w+):", function.__doc__)
        if "args" in found
        else [name for name in found if name != "self"]
    )


def require_callable_like(ours, theirs):
    real, mine = (
        parameters(theirs),
        [each for each in inspect.signature(ours).parameters.values() if each.name != "self"],
    )
    in_order = [each.name for each in mine if each.kind is each.POSITIONAL_OR_KEYWORD]
    assert in_order == real[: len(in_order)], theirs
    assert {each.name for each in mine} <= set(real), theirs
    for name, each in inspect.signature(theirs).parameters.items():
        if name != "self" and each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD:
            assert name in in_order, theirs


NI = twins(
    emulated_daqmx, task, channels, collections, triggering, nidaqmx.errors, besides=("DAQmxErrors", "AcquisitionType")
)
SWABIAN = twins(emulated_time_tagger, TimeTagger, besides=["EmulatedTimeTagger"])
ZABER = twins(emulated_zaber, zaber_motion.ascii, besides=("StageError", "EmulatedZaber"))


@pytest.mark.parametrize(("ours", "theirs"), NI + SWABIAN + ZABER, ids=lambda each: each.__name__)
def test_every_method_and_property_is_the_real_ones(ours, theirs):
    names = [name for name in dir(ours) if name[0] != "_" and not hasattr(Exception, name)]
    assert names
    for name in names:
        mine, real = inspect.getattr_static(ours, name), getattr(theirs, name)
        if inspect.isfunction(mine):
            require_callable_like(mine, real)
        else:
            assert isinstance(real, property)
            assert real.fset or (isinstance(mine, property) and not mine.fset)
    if (ours, theirs) in SWABIAN and ours is not emulated_time_tagger.TimeTagger:
        require_callable_like(ours.__init__, theirs.__init__)


def test_the_parts_of_a_task_are_the_real_ones():
    parts = {name: part for name, part in vars(noiseless("alp-ni").ports.card.Task()).items() if name[0] != "_"}
    assert len(parts) == 8
    for name, part in parts.items():
        assert inspect.signature(getattr(nidaqmx.Task, name).fget).return_annotation == type(part).__name__


def test_nis_constants_and_error_codes_are_the_real_ones():
    library = Ports().nidaqmx()
    real = [nidaqmx.error_codes.DAQmxErrors, library.constants.AcquisitionType]
    for ours, theirs in zip([emulated_daqmx.DAQmxErrors, emulated_daqmx.AcquisitionType], real, strict=True):
        assert [each.value for each in ours] == [theirs[each.name].value for each in ours]
    assert set(daqmx._REMEDIES) <= {each.value for each in real[0]}
    assert (library.Task, parameters(library.system.Device.__init__)[0]) == (nidaqmx.Task, "name")
    assert isinstance(library.system.Device.product_type, property)
    assert "Close the other program" in daqmx._remedy(nidaqmx.errors.DaqError("reserved", -50103))
    assert "Install NI's driver" in daqmx._remedy(nidaqmx.errors.DaqNotFoundError("no driver"))


def test_swabians_functions_and_constants_are_the_real_ones():
    library, ours = Ports().time_tagger(), emulated_time_tagger.EmulatedTimeTagger
    assert {name for name in vars(ours) if name[0] != "_"} - {"is_open"} <= set(dir(library))
    assert ours.CHANNEL_UNUSED == library.CHANNEL_UNUSED
    require_callable_like(ours.createTimeTagger, library.createTimeTagger)
    require_callable_like(ours.freeTimeTagger, library.freeTimeTagger)


def test_zabers_units_and_settings_are_the_real_ones(monkeypatch):
    names = zaber_motion.ascii.SettingConstants
    assert (names.LIMIT_MIN, names.LIMIT_MAX) == ("limit.min", "limit.max")
    assert zaber_motion.units.units_from_literals("um") is zaber_motion.Units.LENGTH_MICROMETRES
    assert "name" in inspect.signature(zaber_motion.ascii.DeviceIdentity).parameters
    signature = inspect.signature(zaber_motion.ascii.Connection.open_serial_port)
    monkeypatch.setattr(zaber_motion.ascii.Connection, "open_serial_port", signature.bind)
    assert Ports().open_zaber("COM5", 9600).arguments == {"port_name": "COM5", "baud_rate": 9600}
