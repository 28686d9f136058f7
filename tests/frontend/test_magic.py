import pytest
from IPython.core.interactiveshell import InteractiveShell

import workbench as wb
from workbench.frontend.magic import register_if_in_ipython

PROGRAM = """func.func @main(%x: tensor<i32>) -> tensor<i32> {
  %y = stablehlo.negate %x : tensor<i32>
  return %y : tensor<i32>
}
"""


@pytest.fixture(params=["import", "load_ext"])
def shell(request, tmp_path):
    shell = InteractiveShell.instance(ipython_dir=str(tmp_path))
    if request.param == "import":
        register_if_in_ipython()
    else:
        shell.run_cell("%load_ext workbench").raise_error()
    yield shell
    shell.restore_sys_module_state()
    InteractiveShell.clear_instance()


def test_the_cell_is_shown_and_bound(shell):
    shown = shell.run_cell(f"%%mlir negated\n{PROGRAM}").result
    assert shell.user_ns["negated"] is shown
    assert wb.interpret(shown, 3) == -3


def test_an_error_points_into_the_cell_and_shows_no_frames(shell, capsys):
    shell.run_cell("%%mlir\n" + PROGRAM.replace("negate", "negat"))
    assert capsys.readouterr().out.splitlines() == [
        "<cell>:3:8: error: there is no op `stablehlo.negat`; did you mean `stablehlo.negate`?",
        "  %y = stablehlo.negat %x : tensor<i32>",
        "       ^",
    ]


@pytest.mark.parametrize("name", ["two words", "class", "{1 + 1}"])
def test_only_a_python_name_can_be_bound(shell, name):
    problem = shell.run_cell(f"%%mlir {name}\n{PROGRAM}").error_in_exec
    assert isinstance(problem, wb.Error)
    assert f"not `{name}`" in str(problem)
