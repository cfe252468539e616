"""The runs of one side's benchmark."""

from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.campaign.contender import Contender
from wavesmith.tools.campaign.guards.outputs import Outputs


class Runs:
    def __init__(self, contender: Contender, seed: int) -> None:
        self.contender, self._seed, self._metric = contender, seed, contender.campaign.printed_metric
        self.outputs, self.printed = Outputs(contender), ""
        self._seconds: list[float] = []
        self._values: list[float] = []

    @property
    def seconds(self) -> list[float]:
        """Without the warm-up."""
        return self._seconds[1:]

    @property
    def metric_values(self) -> list[float]:
        return self._values[1:]

    def cost(self) -> float:
        finished = self.contender.benchmark(self._seed)
        self._seconds.append(finished.seconds)
        self.outputs.add(finished.stdout, finished.stderr)
        if not self._metric:
            return finished.seconds
        self.printed = f"{finished.stderr}\n{finished.stdout}"
        try:
            self._values.append(self._metric.read(self.printed))
        except WavesmithError as error:
            raise self.contender.fail(str(error)) from error
        return self._metric.cost(self._values[-1])
