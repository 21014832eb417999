"""Exports a timm classifier to ONNX, with photographs to calibrate on and others to classify."""

import argparse
from pathlib import Path

import numpy as np
import skimage.data
import timm
import timm.data
import torch
from PIL import Image
from torchvision import transforms

PHOTOS = ["chelsea.png", "coffee.png", "motorcycle_left.png", "rocket.jpg"]
CALIBRATION = [
    "astronaut.png",
    "brick.png",
    "camera.png",
    "cell.png",
    "clock_motion.png",
    "coins.png",
    "color.png",
    "grass.png",
    "gravel.png",
    "hubble_deep_field.jpg",
    "ihc.png",
    "logo.png",
    "moon.png",
    "retina.jpg",
]


def write_crops(names: list[str], side: int, share: float, folder: Path) -> list[Image.Image]:
    """Cuts out each picture's centre as timm does, so that PyTorch and Systile see the same pixels."""
    resize = transforms.Resize(int(side / share), transforms.InterpolationMode.BICUBIC)
    crop = transforms.Compose([resize, transforms.CenterCrop(side)])
    folder.mkdir(parents=True, exist_ok=True)
    crops = [crop(Image.open(Path(skimage.data.data_dir, name)).convert("RGB")) for name in names]
    for name, picture in zip(names, crops, strict=True):
        picture.save(folder / Path(name).with_suffix(".png"))
    return crops


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="its name on Hugging Face, such as timm/resnet18.a1_in1k")
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()

    model = timm.create_model(f"hf_hub:{options.model}", pretrained=True).eval()
    config = timm.data.resolve_model_data_config(model)
    side, share = config["input_size"][1], config["crop_pct"]
    write_crops(CALIBRATION, side, share, options.folder / "calibration")
    photos = write_crops(PHOTOS, side, share, options.folder / "photos")
    prepare = transforms.Compose([transforms.ToTensor(), transforms.Normalize(config["mean"], config["std"])])
    images = torch.stack([prepare(photo) for photo in photos])
    with torch.no_grad():
        np.save(options.folder / "float.npy", model(images).numpy())
    names = {"input_names": ["image"], "output_names": ["logits"]}
    torch.onnx.export(model, (images[:1],), options.folder / "model.onnx", dynamo=False, **names)

    classes = timm.data.ImageNetInfo()
    labels = [classes.index_to_description(index).split(",")[0] for index in range(classes.num_classes())]
    (options.folder / "labels.txt").write_text("\n".join(labels) + "\n")
    mean, deviation = (",".join(map(str, config[key])) for key in ("mean", "std"))
    (options.folder / "options.txt").write_text(f"--mean {mean} --deviation {deviation}\n")


if __name__ == "__main__":
    main()
