"""The page in a real browser: move each control, and compare what is shown with the tables."""

import math
from urllib.parse import parse_qsl, quote

import numpy as np
import pytest
from numpy.polynomial.legendre import legval

import regcli
from regcli.tables.table import matching

webdriver = pytest.importorskip("selenium.webdriver")
Keys = webdriver.Keys
SLIDERS = ("degree", "lambda", "n", "qf", "sigma2")
MEASURES = ("e_in", "e_out", "bias", "variance")
LASSO = "</script><b>Lasso</b> $$x$$"


def value_of(text):
    return float(text.replace("−", "-").replace("∞", "inf"))


def last_place(text):
    mantissa, _, power = text.replace("−", "-").partition("e")
    digits = mantissa.partition(".")[2]
    return 10.0 ** (
        int(power or 0) - len(digits) + (0 if digits else len(mantissa) - len(mantissa.rstrip("0")))
    )


def check_estimate(text, rows, measure):
    """The text is the table's value, to the digits that it gives, in the form that its status asks for."""
    (status,), (value,), (se,) = (
        rows.get(f"{measure}_status", rows["status"]),
        rows[measure],
        rows[f"{measure}_se"],
    )
    text, _, median = text.partition(" median ")
    if status != "ok" and np.isfinite(rows.get(f"{measure}_median", np.nan)):
        median = median.partition(" ± ")[0]
        assert value_of(median) == pytest.approx(rows[f"{measure}_median"][0], abs=0.51 * last_place(median))
    if near_zero(rows, measure):
        assert text.startswith("< ") and value_of(text[2:]) == pytest.approx(value + 1.96 * se, rel=6e-3)
        return status
    shown, _, error = text.removeprefix("≥ ").partition(" ± ")
    assert text.startswith("≥") == (status == "at-least")
    assert (text == "unknown") == math.isnan(value)
    if math.isinf(value):
        assert value_of(text) == value
    elif not math.isnan(value):
        assert value_of(shown) == pytest.approx(value, abs=max(0.51 * last_place(shown), 1e-12), rel=1e-5)
    if error:
        assert value_of(error) == pytest.approx(se, abs=0.6 * last_place(error))
    elif status == "ok":
        assert se <= max(1.01e-5 * abs(value), 1e-12)
    return status


def near_zero(rows, measure):
    se = rows[f"{measure}_se"]
    return (rows[measure] < 1.96 * se) & (se > 1e-20) & (measure in ("bias", "variance"))


def curve(rows, x, index=0):
    coefficients = [column[index] for name, column in rows.items() if name.startswith("coefficient_")]
    return legval(x, np.nan_to_num(coefficients))


def check_curve(drawn, truth):
    inside = np.abs(truth) < 100
    np.testing.assert_allclose(np.array(drawn)[inside], truth[inside], atol=1e-6)


def check_fit_view(page, tables, setting, along="lambda"):
    """Return the status of E_out."""
    drawn = page.drawn()
    left, right = drawn["fit-chart"], drawn["error-chart"]
    assert setting_of(page, setting["panel"], setting["trial"]) == setting
    target, points, fit = (matching(tables[stem], setting) for stem in ("target", "points", "fits"))
    np.testing.assert_allclose([left["target"]["x"], left["target"]["y"]], [target["x"], target["target"]])
    np.testing.assert_allclose(
        [left["points"]["x"], left["points"]["y"]], [points["x"], points["y"]], atol=1e-3
    )
    check_curve(left["fit"]["y"], curve(fit, target["x"]))
    for name in "e_in", "e_out":
        assert value_of(page.text(f"#draw-{name}")) == pytest.approx(fit[name][0], rel=5e-3)

    rows = matching(tables["explore"], {key: value for key, value in setting.items() if key != along})
    order = rows[along].argsort()
    assert right["present"]["x"] == [sorted(rows[along]).index(setting[along])] * 2
    assert right["beyond"]["text"].count("∞") == (rows["status"] == "infinite").sum()
    for name in MEASURES:
        status = rows.get(f"{name}_status", rows["status"])[order]
        lowest = right["ranges"][2] / 10
        clear = ~near_zero(rows, name)[order]
        wanted = np.where((status == "ok") & clear, np.maximum(rows[name][order], lowest), np.nan)
        np.testing.assert_allclose(np.array(right[name]["y"], float), wanted, rtol=1e-5)
        marks = right[f"{name}-marks"]
        bounds = [x for x, marker in zip(marks["x"], marks["marker"], strict=True) if marker == "triangle"]
        assert bounds == np.flatnonzero(status == "at-least").tolist()
    here, reasons = matching(tables["explore"], setting), page.text("#reasons").lower().splitlines()
    for name in MEASURES:
        if here.get(f"{name}_status", here["status"])[0] != "ok":
            (own,) = [line for line in reasons if name.replace("_", "") in line.partition(":")[0]]
            assert here.get(f"{name}_reason", here["reason"])[0].lower() in own
    return {name: check_estimate(page.text(f"#mean-{name}"), here, name) for name in MEASURES}["e_out"]


def setting_of(page, panel="Ridge", trial=1):
    read = "return arguments[0].map((key) => document.querySelector(`[name=${key}] + output`).value)"
    shown = map(value_of, page.driver.execute_script(read, SLIDERS))
    return dict(zip(SLIDERS, shown, strict=True)) | {"panel": panel, "trial": trial}


def axes(page):
    return {name: (chart["ranges"], chart["frame"]) for name, chart in page.drawn().items()}


def test_it_opens_on_a_model_that_overfits(any_page, tables):
    page = any_page
    setting = setting_of(page.open())
    assert check_fit_view(page, tables, setting) == "ok"
    others = matching(tables["explore"], {key: setting[key] for key in ("panel", "n", "qf", "sigma2")})
    best = others["e_out"][others["status"] == "ok"].min()
    assert value_of(page.text("#draw-e_out")) > best > value_of(page.text("#draw-e_in"))


def test_each_slider_steps_through_its_grid_by_keyboard_and_the_axes_hold_still(page, tables):
    setting, still, statuses = setting_of(page.open()), axes(page), set()
    page.find("[name=lambda]").send_keys(Keys.HOME)
    setting["lambda"] = 0
    for key in "n", "sigma2", "qf", "degree", "lambda":
        for place, value in enumerate(np.unique(matching(tables["explore"], {"panel": "Ridge"})[key])):
            page.find(f"[name={key}]").send_keys(Keys.RIGHT if place else Keys.HOME)
            setting[key] = value
            statuses.add(check_fit_view(page, tables, setting))
            assert axes(page) == still
    assert statuses >= {"ok", "infinite"}


def test_the_buttons_and_choices(page, tables):
    opening = setting_of(page.open())
    page.find("#new-data").send_keys(Keys.ENTER)
    page.find("[name=along][value=lambda]").send_keys(Keys.RIGHT)
    setting = opening | {"trial": 2}
    check_fit_view(page, tables, setting, along="degree")

    assert page.drawn()["fit-chart"]["others"]["ys"] == []
    page.find("[name=many]").send_keys(Keys.SPACE)
    left = page.drawn()["fit-chart"]
    fits, x = matching(tables["fits"], {key: setting[key] for key in ("panel", *SLIDERS)}), left["fit"]["x"]
    assert len(left["others"]["ys"]) == len(fits["trial"])
    for index, drawn in enumerate(left["others"]["ys"]):
        check_curve(drawn, curve(fits, x, index))
    check_curve(left["average"]["y"], curve(matching(tables["average-fit"], setting), x))

    page.find("#reset").click()
    check_fit_view(page, tables, opening)


def test_a_pinned_fit_stays_beside_another_learner_on_the_same_points(any_page, tables):
    page = any_page.open("degree=2&lambda=0.01&n=16&sigma2=0.5&qf=8")
    pinned, points = setting_of(page), page.drawn()["fit-chart"]["points"]
    page.find("#pin").click()
    page.find("[name=degree]").send_keys(Keys.END)
    page.find("[name=model]").send_keys(Keys.RIGHT)
    check_fit_view(page, tables, pinned | {"panel": LASSO, "degree": 6})
    assert page.drawn()["fit-chart"]["points"] == points
    check_pinned(page, tables, pinned)

    page.find("[name=n]").send_keys(Keys.END)
    page.find("#new-data").click()
    page.until("location.hash.includes('trial=2')")
    page.driver.refresh()
    page.until("document.body.dataset.ready")
    check_pinned(page, tables, pinned | {"n": 40, "trial": 2})
    assert page.text("#pinned-name") == "Pinned: Ridge, degree 2, λ = 0.01, on the same points."
    page.find("#pin").click()
    assert page.drawn()["fit-chart"]["pinned"]["y"] == [] and not page.text("#pinned-draw-e_out")


def check_pinned(page, tables, setting):
    drawn, fit, means = page.drawn(), matching(tables["fits"], setting), matching(tables["explore"], setting)
    line = drawn["fit-chart"]["pinned"]
    check_curve(line["y"], curve(fit, line["x"]))
    assert drawn["error-chart"]["pinned-level"]["y"] == pytest.approx([means["e_out"][0]] * 2, rel=1e-5)
    for name in "e_in", "e_out":
        assert value_of(page.text(f"#pinned-draw-{name}")) == pytest.approx(fit[name][0], rel=5e-3)
    for name in MEASURES:
        check_estimate(page.text(f"#pinned-mean-{name}"), means, name)


@pytest.mark.parametrize(
    ("link", "corrected"),
    [
        ("N=40&Degree=2&lambda=1e20", {"n": "40", "degree": "2", "lambda": "1"}),
        (f"model={quote(LASSO.lower())}&many=true", {"model": LASSO, "many": "1"}),
        ("n=35&lambda=abc&degree=&trial=99&view=<b>&model=none&constructor=1", {"n": "40", "trial": "10"}),
    ],
)
def test_a_link_is_understood_and_corrected_in_the_address(page, tables, link, corrected):
    opening = setting_of(page.open())
    page.open(link).until(f"decodeURIComponent(location.hash) != decodeURIComponent('#{link}')")
    wanted = opening | {key: float(value) for key, value in corrected.items() if key in opening}
    check_fit_view(page, tables, wanted | {"panel": corrected.get("model", "Ridge")})
    moved = {
        key: value for key, value in corrected.items() if key not in opening or wanted[key] != opening[key]
    }
    assert dict(parse_qsl(page.driver.current_url.partition("#")[2])) == moved


def test_back_undoes_starting_again(any_page):
    page = any_page.open("n=40&degree=2&trial=3")
    linked = setting_of(page)
    page.find("#reset").click()
    assert setting_of(page) != linked
    page.driver.back()
    page.until("document.querySelector('#trial').textContent.startsWith('3')")
    assert setting_of(page) == linked


def test_the_map_and_the_cell_under_the_pointer(page, tables):
    page.open().find("[name=view]").send_keys(Keys.RIGHT)
    table, statuses = tables["heatmap"], set()
    for up, third in ("sigma2", "qf"), ("qf", "sigma2"):
        page.find(f"[name=up][value={up}]").click()
        across, side = np.unique(table["n"]), np.unique(table[up])
        for place, value in enumerate(np.unique(table[third])):
            page.find("[name=third]").send_keys(Keys.RIGHT if place else Keys.HOME)
            chart = page.drawn()["map-chart"]
            rows = matching(table, {third: value})
            check_cells(chart, rows, (len(across), len(side)))
            check_ties(chart["ties"], rows["overfit"].reshape(len(across), -1))
        for column, row in zip(range(len(across)), [1, 2, 0, 2, 1], strict=True):
            mouse(page, "mouseMoved", centre_of(page, chart, column, row))
            page.until(f"document.querySelector('#cell-place').textContent.includes('N = {across[column]},')")
            cell = matching(rows, {"n": across[column], up: side[row]})
            statuses.add(check_estimate(page.text("#cell-value"), cell, "overfit"))
            assert cell["reason"][0].lower() in page.text("#cell-status").lower()
    assert statuses >= {"ok", "infinite"}
    page.find("[name=map_n]").send_keys(Keys.END)
    page.find("[name=side]").send_keys(Keys.HOME)
    check_estimate(page.text("#cell-value"), matching(rows, {"n": across[-1], up: side[0]}), "overfit")


def test_a_clicked_cell_stays_chosen_when_the_mouse_moves_on(page):
    chart = page.open("view=map").drawn()["map-chart"]
    for event in "mouseMoved", "mousePressed", "mouseReleased":
        mouse(page, event, centre_of(page, chart, 1, 3), button="none" if event == "mouseMoved" else "left")
    mouse(page, "mouseMoved", centre_of(page, chart, 4, 0))
    page.until("document.querySelector('#cell-place').textContent == 'at N = 90, σ² = 0'")
    mouse(page, "mouseMoved", page.find("[name=third]").location)
    page.until("location.hash == '#view=map&map_n=14&map_sigma2=2'")
    assert page.text("#cell-place") == "at N = 14, σ² = 2"


def test_a_finger_drags_across_the_whole_map(page):
    chart = page.open("view=map", 360, 500).drawn()["map-chart"]
    for step, event in enumerate(["touchStart"] + 4 * ["touchMove"]):
        point = centre_of(page, chart, step, 3 - 0.75 * step)
        page.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": event, "touchPoints": [point]})
    page.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.settle()
    assert page.text("#cell-place") == "at N = 90, σ² = 0"


def check_cells(chart, rows, shape):
    values, status = rows["overfit"].reshape(shape), rows["status"].reshape(shape)
    wanted = np.where((status == "at-least") & (values <= 0), np.nan, np.clip(values / 0.2, -1, 1))
    shades = np.array(chart["cells"]["image"], float).reshape(shape[::-1]).T
    np.testing.assert_allclose(shades, wanted, atol=0.005)
    for word in "infinite", "at-least":
        corners = np.array([chart[word]["x"], chart[word]["y"]], float).T.reshape(-1, 5, 2)
        assert sorted(np.nanmean(corners, axis=1).tolist()) == np.argwhere(status == word).tolist()


def check_ties(ties, values):
    """Each point of the line lies between cells of opposite sign, and any such cells give a line."""
    assert bool(ties["xs"]) == bool((values < 0).any() and (values > 0).any())
    for xs, ys in zip(ties["xs"], ties["ys"], strict=True):
        for x, y in zip(xs, ys, strict=True):
            around = values[
                max(math.ceil(x - 1.01), 0) : int(x + 2.01), max(math.ceil(y - 1.01), 0) : int(y + 2.01)
            ]
            assert np.nanmin(around) <= 0 <= np.nanmax(around)


def centre_of(page, chart, column, row):
    (left, right, bottom, top), frame = chart["ranges"], chart["frame"]
    corner = page.driver.execute_script("return document.querySelector('#map-chart').getBoundingClientRect()")
    return {
        "x": corner["x"] + frame["x"] + frame["width"] * (column - left) / (right - left),
        "y": corner["y"] + frame["y"] + frame["height"] * (top - row) / (top - bottom),
    }


def mouse(page, event, point, **more):
    page.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": event} | point | more)


def test_users_text_stays_text(page):
    page.open(f"pin={quote(LASSO)}")
    assert page.driver.title == page.text("h1") == "<img src=x onerror=alert(1)> & $data"
    assert page.text("#models label:last-child") == LASSO and LASSO in page.text("#pinned-name")
    assert not page.driver.find_elements("css selector", "img, #models b, #pinned-name b")


def test_a_lecturers_own_page_states_each_setting_that_has_no_slider(page, tmp_path):
    formula = "abs(x - 3)" + " + 0*cos(x)" * 12
    settings = {"target": formula, "domain": [2, 6], "spacing": "even", "basis": "monomial", "trials": 8}
    settings |= {"degree": [1, 3], "lambda_": 0, "n": 9, "sigma2": 0, "map_n": 20, "map_sigma2": 0}
    folder = regcli.run("explore", title="Week <3>", style="dark", jobs=1, **settings).save(tmp_path / "own")
    page.address = (folder / "index.html").as_uri()
    left = page.open().drawn()["fit-chart"]
    x, inputs = np.array(left["target"]["x"]), np.linspace(2, 6, 9)
    np.testing.assert_allclose(left["target"]["y"], np.abs(x - 3), atol=1e-9)
    np.testing.assert_allclose(left["points"]["x"], inputs)
    np.testing.assert_allclose(
        left["fit"]["y"], np.polyval(np.polyfit(inputs, np.abs(inputs - 3), 3), x), atol=0.005
    )
    assert page.text("h1") == "Week <3>"
    controls = " ".join(page.text("#controls").split())
    assert f"Points N 9 Noise σ² 0 The learner is ridge, and the target is {formula}." in controls
    assert page.find("html").value_of_css_property("color-scheme") == "dark"
    page.find("[name=view][value=map]").click()
    assert page.drawn()["map-chart"]["cells"]["dw"] == [1]
    assert formula in page.text("#map-problem") and page.text("#cell-place") == "at N = 20, σ² = 0"


def test_panels_with_grids_of_their_own_never_change_the_problem_in_silence(page, tmp_path):
    panels = [{"title": "A", "n": [10, 20]}, {"title": "B", "n": 12}]
    settings = {"degree": 1, "lambda_": 1, "qf": 2, "sigma2": 1, "map_n": 20, "map_qf": 2, "map_sigma2": 0}
    folder = regcli.run("explore", panels=panels, trials=8, jobs=1, **settings).save(tmp_path / "own")
    page.address = (folder / "index.html").as_uri()
    page.open("n=20").find("#pin").click()
    page.find("[name=model][value=B]").click()
    assert page.text(".moved") == "There are no results at N = 20, so the nearest setting is shown."
    assert "not fitted to these points" in page.text("#pinned-name")
    assert page.drawn()["fit-chart"]["pinned"]["y"] == []
