"""Train once, as configs/train.yaml says."""

import hydra
import lightning
from hydra.utils import instantiate
from omegaconf import DictConfig


@hydra.main(version_base="1.3", config_path="../configs", config_name="train")
def main(config: DictConfig) -> float | dict:
    if config.seed:
        lightning.seed_everything(config.seed, workers=True)
    data = instantiate(config.data)
    model = instantiate(config.model)
    instantiate(config.trainer).fit(model, datamodule=data)

    val_losses, val_hits = model.measure(data.val)
    print(f"validation loss: {val_losses.mean():.4f}")
    if config.results == "loss":
        return val_losses.mean().item()

    train_losses, _ = model.measure(data.train)
    test_losses, test_hits = model.measure(data.test)
    return {
        "train_eval_loss": train_losses.mean(),
        "test_loss": val_losses.mean(),
        "test_score": val_hits.float().mean(),
        "holdout_loss": test_losses,
        "holdout_score": test_hits,
    }


if __name__ == "__main__":
    main()
