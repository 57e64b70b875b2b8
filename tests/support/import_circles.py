"""A contract for import-linter that forbids any circle of imports among modules.

Its own `acyclic_siblings` does not see a circle that passes through a package's `__init__`.
"""

from graphlib import CycleError, TopologicalSorter

from importlinter import Contract, ContractCheck, fields, output
from importlinter.application import contract_utils


class NoCircles(Contract):
    ignore_imports = fields.SetField(subfield=fields.ImportExpressionField(), required=False)
    unmatched_ignore_imports_alerting = fields.EnumField(
        contract_utils.AlertLevel, default=contract_utils.AlertLevel.ERROR
    )

    def check(self, graph, verbose):
        warnings = contract_utils.remove_ignored_imports(
            graph, self.ignore_imports, self.unmatched_ignore_imports_alerting
        )
        importers = {module: graph.find_modules_that_directly_import(module) for module in graph.modules}
        try:
            TopologicalSorter(importers).prepare()
        except CycleError as error:
            return ContractCheck(kept=False, warnings=warnings, metadata={"circle": error.args[1]})
        return ContractCheck(kept=True, warnings=warnings)

    def render_broken_contract(self, check):
        output.print_error(" -> ".join(check.metadata["circle"]))
