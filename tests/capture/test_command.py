"""Live capture against the real MIOpen of the lab, whose times are made up."""

CONV = ["MIOpenDriver", "convfp16", "-n", "8", "-c", "64", "-H", "28", "-W", "28", "-k", "64", "-t", "1"]
CASE = "convfp16 -n 8 -c 64 -H 28 -W 28 -k 64 -y 3 -x 3 -p 0 -q 0 -u 1 -v 1 -l 1 -j 1 -m conv -g 1 -F "


def test_first_capture_is_measured_and_the_second_cached(cli, lab, store):
    first, second = (cli("capture", "--json", "--", *CONV, "-V", "0").json for _ in range(2))

    for run, basis in ((first, "measured"), (second, "cached")):
        assert {(case["case"], case["basis"], case["calls"]) for case in run["cases"]} == {
            (CASE + direction, basis, 10) for direction in "124"
        }
    assert store.get_run(first["run_id"]).data.params["gpu.arch"] == "gfx90a"
    assert first["params"]["miopen.user_db"] == "empty" != second["params"]["miopen.user_db"]
