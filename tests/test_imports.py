import grimp
import networkx as nx


def test_no_files_import_each_other():
    package = grimp.build_graph("sparseshield", cache_dir=None)
    imports = [
        (module, other) for module in package.modules for other in package.find_modules_directly_imported_by(module)
    ]
    circles = [sorted(part) for part in nx.strongly_connected_components(nx.DiGraph(imports)) if len(part) > 1]
    assert len(imports) > 1000
    assert circles == []
