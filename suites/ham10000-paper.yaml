# The protocol of Saarela and Georgieva (2022): 150 epochs, and all 2,003 test images. Meant for a GPU.
name: ham10000-paper
seed: 0

data:
  use: ham10000
  size: [150, 200]
  split: random   # By image, as the study split, so a lesion can be on both sides.

models:
  - use: paper_cnn
    train: {epochs: 150, batch_size: 10, learning_rate: 1e-4, best_by: accuracy}

explainers:
  - {use: integrated_gradients, output: probability}
  - lime
  - constant
  - random
  - blurred_random
  - edges
  - centre

metrics:
  - {use: lipschitz_raw, same_group: true}
  - {use: lipschitz, same_group: true}
  - stability
  - fidelity

published:
  source: Saarela and Georgieva (2022), doi 10.3390/app12199545
  assumptions:
    - Images are 150 high and 200 wide, as photographed, and in 0..1. The study's shapes read as 200 high.
    - The dropout rates are 0.25, 0.4 and 0.5, and the epoch with the best validation accuracy is kept.
    - Integrated gradients explain the probability, from a black baseline, in 50 Gauss-Legendre steps.
    - LIME has the lime package's defaults and a surrogate for every class, and paints each superpixel with its weight.
    - The raw Lipschitz value is in the map's own units, which the study does not state.
  classification:
    paper_cnn: {accuracy: "80"}
  leaderboard:
    lipschitz_raw:
      integrated_gradients:
        akiec: ".0012 ± .0003"
        bcc: ".0010 ± .0005"
        bkl: ".0014 ± .0004"
        df: ".0008 ± .0005"
        mel: ".0014 ± .0004"
        nv: ".0018 ± .0006"
        vasc: ".0012 ± .0005"
      lime:
        akiec: ".0004 ± .0002"
        bcc: ".0004 ± .0001"
        bkl: ".0007 ± .0002"
        df: ".0005 ± .0003"
        mel: ".0004 ± .0001"
        nv: ".0009 ± .0003"
        vasc: ".0002 ± .0001"
    stability:
      integrated_gradients: {all: "100"}
      lime: {all: "0"}
    fidelity:
      integrated_gradients: {all: "100"}
      lime: {all: "100"}
