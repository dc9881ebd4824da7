"""The import-linter contract that holds each package's door."""

from importlinter import Contract, ContractCheck, fields, output


class Doors(Contract):
    """A package's modules are its own: others import only its `__init__.py`, and it never does."""

    undivided = fields.ListField(subfield=fields.StringField())
    """Packages within which the folders have no doors."""

    def check(self, graph, verbose):
        breaches = [
            f"{importer} -> {imported}"
            for importer in sorted(graph.modules)
            for imported in sorted(graph.find_modules_directly_imported_by(importer))
            if self._is_breach(graph, importer, imported)
        ]
        return ContractCheck(kept=not breaches, metadata={"breaches": breaches})

    def _is_breach(self, graph, importer, imported):
        if any(_is_in(importer, one) and _is_in(imported, one) for one in self.undivided):
            return False
        if "." not in imported:
            return False
        if graph.find_children(imported):
            return importer.rpartition(".")[0] == imported and not graph.find_children(importer)
        package = imported.rpartition(".")[0]
        return "." in package and not _is_in(importer, package)

    def render_broken_contract(self, check):
        for breach in check.metadata["breaches"]:
            output.print_error(breach)


def _is_in(module, package):
    return f"{module}.".startswith(f"{package}.")
