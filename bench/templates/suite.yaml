# Run it with `bench run suite.yaml`. `bench list` shows what each section can name.
name: my-study
seed: 0

data:
  use: synthetic          # For your own images: `use: folder` and `root: images`, with a folder for each class.
  size: [24, 32]          # height, width
  per_class: 5            # Explain at most this many test images of each class.

models:
  - use: paper_cnn        # For your own model: `use: my_models.py:build`, a function that returns the module.
    train: {epochs: 4}    # Trained once, then cached.

explainers:
  - my_method.py:my_explainer
  - {use: my_method.py:my_explainer, name: my_explainer_squared, power: 2}
  - integrated_gradients
  - random                # Controls ignore the model. A method must beat them.
  - centre

metrics:
  - my_method.py:my_metric
  - deletion
  - relevance_mass
  - stability
