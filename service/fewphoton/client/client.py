"""The service's resources as Python calls."""

from fewphoton.client.instrument import InstrumentCalls
from fewphoton.client.libraries import LibraryCalls
from fewphoton.client.maps import MapCalls
from fewphoton.client.runs import RunCalls
from fewphoton.client.upkeep import UpkeepCalls


class Client(RunCalls, LibraryCalls, InstrumentCalls, MapCalls, UpkeepCalls):
    """`Client().measure(design_id).chemical` measures with the service on this machine.

    A design may be given by its name. Long work is waited for, unless `wait=False`.
    `options` are the request's further fields, as in docs/api.md.
    """
