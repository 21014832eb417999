"""Files as other programs and people save them give the same result as the project's own."""

import itertools
import json
import shutil

from files import Model, npy, npy_floats
from workspace import EXAMPLE, FIXTURES, ROOT, WorkspaceTest

BYTE_ORDER_MARK = b"\xef\xbb\xbf"
SAVED_AS = {
    "with a byte-order mark": lambda text: BYTE_ORDER_MARK + text,
    "with CRLF": lambda text: text.replace(b"\n", b"\r\n"),
    "with both": lambda text: BYTE_ORDER_MARK + text.replace(b"\n", b"\r\n"),
    "without a last newline": lambda text: text.rstrip(b"\n"),
    "with empty lines": lambda text: text.replace(b"\n", b"\n\n"),
}


class OrdinaryFiles(WorkspaceTest):
    def result_for(self, program, tensor):
        self.space.write("entrée 1.npy", tensor)
        run = self.succeed(
            "run", program, "--input", "entrée 1.npy", "--device=ref", "-o", "ma sortie é", "--json"
        )
        return npy_floats(self.space.read(json.loads(run.stdout)["outputs"][0]["file"]))

    def estimate(self, *words):
        result = self.succeed("estimate", EXAMPLE / "model.onnx", "--json", *words)
        return json.loads(result.stdout), result.stderr

    def test_every_form_of_npy_gives_the_stored_result(self):
        program = shutil.copy(FIXTURES / "v1/program.stp", self.space.folder / "réseau 1.STP")
        by_rows = npy_floats((FIXTURES / "v1/input.npy").read_bytes())
        by_columns = [by_rows[row * 28 + column] for column in range(28) for row in range(28)]
        expected = npy_floats((FIXTURES / "v1/output.npy").read_bytes())
        for form in itertools.product(
            [(1, 1, 28, 28), (1, 28, 28)], ["<f4", ">f4", "<f8", ">f8"], [False, True]
        ):
            shape, description, fortran_order = form
            with self.subTest(form):
                tensor = npy(shape, by_columns if fortran_order else by_rows, description, fortran_order)
                self.assertEqual(self.result_for(program, tensor), expected)

    def test_external_data_is_found_beside_a_model_elsewhere(self):
        model = Model()
        (self.space.folder / "réseau n°1").mkdir()
        file = model.file(model.node("Pow", model.external([1], "poids à part"), model.input(1)))
        self.space.write("réseau n°1/poids à part", npy((1,), [3])[-4:])
        self.assertEqual(self.result_for(self.space.write("réseau n°1/m.onnx", file), npy((1,), [2])), [9])

    def test_an_architecture_is_the_same_however_it_is_named_or_saved(self):
        expected = self.estimate("--no-tune", "--arch", "kv260")[0]["stats"]
        self.assertNotEqual(self.estimate("--no-tune")[0]["stats"], expected)
        preset = (ROOT / "isa/presets/kv260.json").read_bytes()
        files = [self.space.write(f"à moi {how}.json", save(preset)) for how, save in SAVED_AS.items()]
        for word in ["KV260", "Kv260", *files]:
            with self.subTest(word):
                self.assertEqual(self.estimate("--no-tune", "--arch", word)[0]["stats"], expected)

    def test_a_tune_cache_is_the_same_however_it_is_saved(self):
        self.space.environment["SYSTILE_TUNE_CACHE"] = "réglages 1.tsv"
        first = self.estimate()[0]
        self.assertGreater(first["tuning"]["misses"], 0)
        cache = self.space.read("réglages 1.tsv")
        for how, save in SAVED_AS.items():
            with self.subTest(how):
                self.space.write("réglages 1.tsv", save(cache))
                again, warnings = self.estimate()
                self.assertEqual(
                    (again["tuning"]["misses"], again["stats"], warnings), (0, first["stats"], "")
                )

    def test_a_tune_cache_of_endless_damage_is_left_alone(self):
        damaged = b"systile-tune-cache\t1\n" + b"x\n" * 5_000_000
        self.space.environment["SYSTILE_TUNE_CACHE"] = self.space.write("tune.tsv", damaged)
        self.assertIn("has more than 10000 damaged lines; tuning without it", self.estimate()[1])
        self.assertEqual(self.space.read("tune.tsv"), damaged)

    def test_labels_are_the_same_however_they_are_saved(self):
        labels = (EXAMPLE / "labels.txt").read_bytes()
        words = [
            "run",
            FIXTURES / "v1/program.stp",
            "--input",
            FIXTURES / "v1/input.npy",
            "--device=ref",
            "--labels",
        ]

        def classes(text):
            lines = self.succeed(*words, self.space.write("labels.txt", text)).stdout.splitlines()
            return [line for line in lines if " ms" not in line and "bottleneck" not in line]

        for text in (SAVED_AS["with both"](labels), labels.replace(b"\n", b" \n") + b" \n"):
            self.assertEqual(classes(text), classes(labels))
