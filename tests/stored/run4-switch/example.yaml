options:
  recipe: switch
  image_size: [32, 48]
  labeled_batch: 2
  unlabeled_batch: 2
  max_iters: 4
  val_min_cases: 2
  device: cpu
  tracking_uri: none
  network_def#width: 16
  network_def#heads: 2
  network_def#depth: 4
  network_def#frozen_blocks: 3
  initial_weights: null
  amp: false
checkpoint.pt:
  format_version: 1
  step: 2
  parts:
  - {network.encoder.class_token: tensor float32 1x1x16, network.encoder.positions: tensor float32 1x1370x16, network.encoder.patches.weight: tensor
      float32 16x3x14x14, network.encoder.patches.bias: tensor float32 16, network.encoder.blocks.0.scale1: tensor
      float32 16, network.encoder.blocks.0.scale2: tensor float32 16, network.encoder.blocks.0.norm1.weight: tensor
      float32 16, network.encoder.blocks.0.norm1.bias: tensor float32 16, network.encoder.blocks.0.norm2.weight: tensor
      float32 16, network.encoder.blocks.0.norm2.bias: tensor float32 16, network.encoder.blocks.0.qkv.weight: tensor
      float32 48x16, network.encoder.blocks.0.qkv.bias: tensor float32 48, network.encoder.blocks.0.merge.weight: tensor
      float32 16x16, network.encoder.blocks.0.merge.bias: tensor float32 16, network.encoder.blocks.0.expand.weight: tensor
      float32 64x16, network.encoder.blocks.0.expand.bias: tensor float32 64, network.encoder.blocks.0.reduce.weight: tensor
      float32 16x64, network.encoder.blocks.0.reduce.bias: tensor float32 16, network.encoder.blocks.1.scale1: tensor
      float32 16, network.encoder.blocks.1.scale2: tensor float32 16, network.encoder.blocks.1.norm1.weight: tensor
      float32 16, network.encoder.blocks.1.norm1.bias: tensor float32 16, network.encoder.blocks.1.norm2.weight: tensor
      float32 16, network.encoder.blocks.1.norm2.bias: tensor float32 16, network.encoder.blocks.1.qkv.weight: tensor
      float32 48x16, network.encoder.blocks.1.qkv.bias: tensor float32 48, network.encoder.blocks.1.merge.weight: tensor
      float32 16x16, network.encoder.blocks.1.merge.bias: tensor float32 16, network.encoder.blocks.1.expand.weight: tensor
      float32 64x16, network.encoder.blocks.1.expand.bias: tensor float32 64, network.encoder.blocks.1.reduce.weight: tensor
      float32 16x64, network.encoder.blocks.1.reduce.bias: tensor float32 16, network.encoder.blocks.2.scale1: tensor
      float32 16, network.encoder.blocks.2.scale2: tensor float32 16, network.encoder.blocks.2.norm1.weight: tensor
      float32 16, network.encoder.blocks.2.norm1.bias: tensor float32 16, network.encoder.blocks.2.norm2.weight: tensor
      float32 16, network.encoder.blocks.2.norm2.bias: tensor float32 16, network.encoder.blocks.2.qkv.weight: tensor
      float32 48x16, network.encoder.blocks.2.qkv.bias: tensor float32 48, network.encoder.blocks.2.merge.weight: tensor
      float32 16x16, network.encoder.blocks.2.merge.bias: tensor float32 16, network.encoder.blocks.2.expand.weight: tensor
      float32 64x16, network.encoder.blocks.2.expand.bias: tensor float32 64, network.encoder.blocks.2.reduce.weight: tensor
      float32 16x64, network.encoder.blocks.2.reduce.bias: tensor float32 16, network.encoder.blocks.3.scale1: tensor
      float32 16, network.encoder.blocks.3.scale2: tensor float32 16, network.encoder.blocks.3.norm1.weight: tensor
      float32 16, network.encoder.blocks.3.norm1.bias: tensor float32 16, network.encoder.blocks.3.norm2.weight: tensor
      float32 16, network.encoder.blocks.3.norm2.bias: tensor float32 16, network.encoder.blocks.3.qkv.weight: tensor
      float32 48x16, network.encoder.blocks.3.qkv.bias: tensor float32 48, network.encoder.blocks.3.merge.weight: tensor
      float32 16x16, network.encoder.blocks.3.merge.bias: tensor float32 16, network.encoder.blocks.3.expand.weight: tensor
      float32 64x16, network.encoder.blocks.3.expand.bias: tensor float32 64, network.encoder.blocks.3.reduce.weight: tensor
      float32 16x64, network.encoder.blocks.3.reduce.bias: tensor float32 16, network.decoder.coarse.0.0.weight: tensor
      float32 96x64x1x1, network.decoder.coarse.0.1.weight: tensor float32 96, network.decoder.coarse.0.1.bias: tensor
      float32 96, network.decoder.coarse.1.0.weight: tensor float32 96x96x3x3, network.decoder.coarse.1.1.weight: tensor
      float32 96, network.decoder.coarse.1.1.bias: tensor float32 96, network.decoder.middle.0.weight: tensor float32
      64x96x3x3, network.decoder.middle.1.weight: tensor float32 64, network.decoder.middle.1.bias: tensor float32
      64, network.decoder.pixels.0.weight: tensor float32 16x1x5x5, network.decoder.pixels.0.bias: tensor float32
      16, network.decoder.pixels.2.0.weight: tensor float32 16x16x3x3, network.decoder.pixels.2.1.weight: tensor
      float32 16, network.decoder.pixels.2.1.bias: tensor float32 16, network.decoder.fine.0.weight: tensor float32
      32x80x3x3, network.decoder.fine.1.weight: tensor float32 32, network.decoder.fine.1.bias: tensor float32 32,
    network.decoder.head.weight: tensor float32 2x32x1x1, network.decoder.head.bias: tensor float32 2, network.screen.direction: tensor
      float32 16, network.screen.calibration: tensor float32 2, network.screen.limits: tensor float32 2, network.screen.blocks.3.scale1: tensor
      float32 16, network.screen.blocks.3.scale2: tensor float32 16, network.screen.blocks.3.norm1.weight: tensor
      float32 16, network.screen.blocks.3.norm1.bias: tensor float32 16, network.screen.blocks.3.norm2.weight: tensor
      float32 16, network.screen.blocks.3.norm2.bias: tensor float32 16, network.screen.blocks.3.qkv.weight: tensor
      float32 48x16, network.screen.blocks.3.qkv.bias: tensor float32 48, network.screen.blocks.3.merge.weight: tensor
      float32 16x16, network.screen.blocks.3.merge.bias: tensor float32 16, network.screen.blocks.3.expand.weight: tensor
      float32 64x16, network.screen.blocks.3.expand.bias: tensor float32 64, network.screen.blocks.3.reduce.weight: tensor
      float32 16x64, network.screen.blocks.3.reduce.bias: tensor float32 16, teacher.encoder.class_token: tensor
      float32 1x1x16, teacher.encoder.positions: tensor float32 1x1370x16, teacher.encoder.patches.weight: tensor
      float32 16x3x14x14, teacher.encoder.patches.bias: tensor float32 16, teacher.encoder.blocks.0.scale1: tensor
      float32 16, teacher.encoder.blocks.0.scale2: tensor float32 16, teacher.encoder.blocks.0.norm1.weight: tensor
      float32 16, teacher.encoder.blocks.0.norm1.bias: tensor float32 16, teacher.encoder.blocks.0.norm2.weight: tensor
      float32 16, teacher.encoder.blocks.0.norm2.bias: tensor float32 16, teacher.encoder.blocks.0.qkv.weight: tensor
      float32 48x16, teacher.encoder.blocks.0.qkv.bias: tensor float32 48, teacher.encoder.blocks.0.merge.weight: tensor
      float32 16x16, teacher.encoder.blocks.0.merge.bias: tensor float32 16, teacher.encoder.blocks.0.expand.weight: tensor
      float32 64x16, teacher.encoder.blocks.0.expand.bias: tensor float32 64, teacher.encoder.blocks.0.reduce.weight: tensor
      float32 16x64, teacher.encoder.blocks.0.reduce.bias: tensor float32 16, teacher.encoder.blocks.1.scale1: tensor
      float32 16, teacher.encoder.blocks.1.scale2: tensor float32 16, teacher.encoder.blocks.1.norm1.weight: tensor
      float32 16, teacher.encoder.blocks.1.norm1.bias: tensor float32 16, teacher.encoder.blocks.1.norm2.weight: tensor
      float32 16, teacher.encoder.blocks.1.norm2.bias: tensor float32 16, teacher.encoder.blocks.1.qkv.weight: tensor
      float32 48x16, teacher.encoder.blocks.1.qkv.bias: tensor float32 48, teacher.encoder.blocks.1.merge.weight: tensor
      float32 16x16, teacher.encoder.blocks.1.merge.bias: tensor float32 16, teacher.encoder.blocks.1.expand.weight: tensor
      float32 64x16, teacher.encoder.blocks.1.expand.bias: tensor float32 64, teacher.encoder.blocks.1.reduce.weight: tensor
      float32 16x64, teacher.encoder.blocks.1.reduce.bias: tensor float32 16, teacher.encoder.blocks.2.scale1: tensor
      float32 16, teacher.encoder.blocks.2.scale2: tensor float32 16, teacher.encoder.blocks.2.norm1.weight: tensor
      float32 16, teacher.encoder.blocks.2.norm1.bias: tensor float32 16, teacher.encoder.blocks.2.norm2.weight: tensor
      float32 16, teacher.encoder.blocks.2.norm2.bias: tensor float32 16, teacher.encoder.blocks.2.qkv.weight: tensor
      float32 48x16, teacher.encoder.blocks.2.qkv.bias: tensor float32 48, teacher.encoder.blocks.2.merge.weight: tensor
      float32 16x16, teacher.encoder.blocks.2.merge.bias: tensor float32 16, teacher.encoder.blocks.2.expand.weight: tensor
      float32 64x16, teacher.encoder.blocks.2.expand.bias: tensor float32 64, teacher.encoder.blocks.2.reduce.weight: tensor
      float32 16x64, teacher.encoder.blocks.2.reduce.bias: tensor float32 16, teacher.encoder.blocks.3.scale1: tensor
      float32 16, teacher.encoder.blocks.3.scale2: tensor float32 16, teacher.encoder.blocks.3.norm1.weight: tensor
      float32 16, teacher.encoder.blocks.3.norm1.bias: tensor float32 16, teacher.encoder.blocks.3.norm2.weight: tensor
      float32 16, teacher.encoder.blocks.3.norm2.bias: tensor float32 16, teacher.encoder.blocks.3.qkv.weight: tensor
      float32 48x16, teacher.encoder.blocks.3.qkv.bias: tensor float32 48, teacher.encoder.blocks.3.merge.weight: tensor
      float32 16x16, teacher.encoder.blocks.3.merge.bias: tensor float32 16, teacher.encoder.blocks.3.expand.weight: tensor
      float32 64x16, teacher.encoder.blocks.3.expand.bias: tensor float32 64, teacher.encoder.blocks.3.reduce.weight: tensor
      float32 16x64, teacher.encoder.blocks.3.reduce.bias: tensor float32 16, teacher.decoder.coarse.0.0.weight: tensor
      float32 96x64x1x1, teacher.decoder.coarse.0.1.weight: tensor float32 96, teacher.decoder.coarse.0.1.bias: tensor
      float32 96, teacher.decoder.coarse.1.0.weight: tensor float32 96x96x3x3, teacher.decoder.coarse.1.1.weight: tensor
      float32 96, teacher.decoder.coarse.1.1.bias: tensor float32 96, teacher.decoder.middle.0.weight: tensor float32
      64x96x3x3, teacher.decoder.middle.1.weight: tensor float32 64, teacher.decoder.middle.1.bias: tensor float32
      64, teacher.decoder.pixels.0.weight: tensor float32 16x1x5x5, teacher.decoder.pixels.0.bias: tensor float32
      16, teacher.decoder.pixels.2.0.weight: tensor float32 16x16x3x3, teacher.decoder.pixels.2.1.weight: tensor
      float32 16, teacher.decoder.pixels.2.1.bias: tensor float32 16, teacher.decoder.fine.0.weight: tensor float32
      32x80x3x3, teacher.decoder.fine.1.weight: tensor float32 32, teacher.decoder.fine.1.bias: tensor float32 32,
    teacher.decoder.head.weight: tensor float32 2x32x1x1, teacher.decoder.head.bias: tensor float32 2, teacher.screen.direction: tensor
      float32 16, teacher.screen.calibration: tensor float32 2, teacher.screen.limits: tensor float32 2, teacher.screen.blocks.3.scale1: tensor
      float32 16, teacher.screen.blocks.3.scale2: tensor float32 16, teacher.screen.blocks.3.norm1.weight: tensor
      float32 16, teacher.screen.blocks.3.norm1.bias: tensor float32 16, teacher.screen.blocks.3.norm2.weight: tensor
      float32 16, teacher.screen.blocks.3.norm2.bias: tensor float32 16, teacher.screen.blocks.3.qkv.weight: tensor
      float32 48x16, teacher.screen.blocks.3.qkv.bias: tensor float32 48, teacher.screen.blocks.3.merge.weight: tensor
      float32 16x16, teacher.screen.blocks.3.merge.bias: tensor float32 16, teacher.screen.blocks.3.expand.weight: tensor
      float32 64x16, teacher.screen.blocks.3.expand.bias: tensor float32 64, teacher.screen.blocks.3.reduce.weight: tensor
      float32 16x64, teacher.screen.blocks.3.reduce.bias: tensor float32 16}
  - loss:
    - [1, 1.427690029144287]
    - [2, 1.3531675338745117]
    loss_supervised:
    - [1, 1.427690029144287]
    - [2, 0.6811298131942749]
    seconds_per_step:
    - [1, 5.151497558999836]
    - [2, 16.835710229000142]
    val_dice:
    - [1, 0.0]
    - [2, 0.0]
    loss_pseudo:
    - [2, 0.6720377206802368]
  - 0: {step: tensor float32, exp_avg: tensor float32 16, exp_avg_sq: tensor float32 16}
    1: {step: tensor float32, exp_avg: tensor float32 16, exp_avg_sq: tensor float32 16}
    2: {step: tensor float32, exp_avg: tensor float32 16, exp_avg_sq: tensor float32 16}
    3: {step: tensor float32, exp_avg: tensor float32 16, exp_avg_sq: tensor float32 16}
    4: {step: tensor float32, exp_avg: tensor float32 16, exp_avg_sq: tensor float32 16}
    5: {step: tensor float32, exp_avg: tensor float32 16, exp_avg_sq: tensor float32 16}
    6: {step: tensor float32, exp_avg: tensor float32 48x16, exp_avg_sq: tensor float32 48x16}
    7: {step: tensor float32, exp_avg: tensor float32 48, exp_avg_sq: tensor float32 48}
    8: {step: tensor float32, exp_avg: tensor float32 16x16, exp_avg_sq: tensor float32 16x16}
    9: {step: tensor float32, exp_avg: tensor float32 16, exp_avg_sq: tensor float32 16}
    10: {step: tensor float32, exp_avg: tensor float32 64x16, exp_avg_sq: tensor float32 64x16}
    11: {step: tensor float32, exp_avg: tensor float32 64, exp_avg_sq: tensor float32 64}
    12: {step: tensor float32, exp_avg: tensor float32 16x64, exp_avg_sq: tensor float32 16x64}
    13: {step: tensor float32, exp_avg: tensor float32 16, exp_avg_sq: tensor float32 16}
    14: {step: tensor float32, exp_avg: tensor float32 96x64x1x1, exp_avg_sq: tensor float32 96x64x1x1}
    15: {step: tensor float32, exp_avg: tensor float32 96, exp_avg_sq: tensor float32 96}
    16: {step: tensor float32, exp_avg: tensor float32 96, exp_avg_sq: tensor float32 96}
    17: {step: tensor float32, exp_avg: tensor float32 96x96x3x3, exp_avg_sq: tensor float32 96x96x3x3}
    18: {step: tensor float32, exp_avg: tensor float32 96, exp_avg_sq: tensor float32 96}
    19: {step: tensor float32, exp_avg: tensor float32 96, exp_avg_sq: tensor float32 96}
    20: {step: tensor float32, exp_avg: tensor float32 64x96x3x3, exp_avg_sq: tensor float32 64x96x3x3}
    21: {step: tensor float32, exp_avg: tensor float32 64, exp_avg_sq: tensor float32 64}
    22: {step: tensor float32, exp_avg: tensor float32 64, exp_avg_sq: tensor float32 64}
    23: {step: tensor float32, exp_avg: tensor float32 16x1x5x5, exp_avg_sq: tensor float32 16x1x5x5}
    24: {step: tensor float32, exp_avg: tensor float32 16, exp_avg_sq: tensor float32 16}
    25: {step: tensor float32, exp_avg: tensor float32 16x16x3x3, exp_avg_sq: tensor float32 16x16x3x3}
    26: {step: tensor float32, exp_avg: tensor float32 16, exp_avg_sq: tensor float32 16}
    27: {step: tensor float32, exp_avg: tensor float32 16, exp_avg_sq: tensor float32 16}
    28: {step: tensor float32, exp_avg: tensor float32 32x80x3x3, exp_avg_sq: tensor float32 32x80x3x3}
    29: {step: tensor float32, exp_avg: tensor float32 32, exp_avg_sq: tensor float32 32}
    30: {step: tensor float32, exp_avg: tensor float32 32, exp_avg_sq: tensor float32 32}
    31: {step: tensor float32, exp_avg: tensor float32 2x32x1x1, exp_avg_sq: tensor float32 2x32x1x1}
    32: {step: tensor float32, exp_avg: tensor float32 2, exp_avg_sq: tensor float32 2}
  - dice: 0.0
    step: 2
    network: teacher
    weights: {encoder.class_token: tensor float32 1x1x16, encoder.positions: tensor float32 1x1370x16, encoder.patches.weight: tensor
        float32 16x3x14x14, encoder.patches.bias: tensor float32 16, encoder.blocks.0.scale1: tensor float32 16,
      encoder.blocks.0.scale2: tensor float32 16, encoder.blocks.0.norm1.weight: tensor float32 16, encoder.blocks.0.norm1.bias: tensor
        float32 16, encoder.blocks.0.norm2.weight: tensor float32 16, encoder.blocks.0.norm2.bias: tensor float32
        16, encoder.blocks.0.qkv.weight: tensor float32 48x16, encoder.blocks.0.qkv.bias: tensor float32 48, encoder.blocks.0.merge.weight: tensor
        float32 16x16, encoder.blocks.0.merge.bias: tensor float32 16, encoder.blocks.0.expand.weight: tensor float32
        64x16, encoder.blocks.0.expand.bias: tensor float32 64, encoder.blocks.0.reduce.weight: tensor float32 16x64,
      encoder.blocks.0.reduce.bias: tensor float32 16, encoder.blocks.1.scale1: tensor float32 16, encoder.blocks.1.scale2: tensor
        float32 16, encoder.blocks.1.norm1.weight: tensor float32 16, encoder.blocks.1.norm1.bias: tensor float32
        16, encoder.blocks.1.norm2.weight: tensor float32 16, encoder.blocks.1.norm2.bias: tensor float32 16, encoder.blocks.1.qkv.weight: tensor
        float32 48x16, encoder.blocks.1.qkv.bias: tensor float32 48, encoder.blocks.1.merge.weight: tensor float32
        16x16, encoder.blocks.1.merge.bias: tensor float32 16, encoder.blocks.1.expand.weight: tensor float32 64x16,
      encoder.blocks.1.expand.bias: tensor float32 64, encoder.blocks.1.reduce.weight: tensor float32 16x64, encoder.blocks.1.reduce.bias: tensor
        float32 16, encoder.blocks.2.scale1: tensor float32 16, encoder.blocks.2.scale2: tensor float32 16, encoder.blocks.2.norm1.weight: tensor
        float32 16, encoder.blocks.2.norm1.bias: tensor float32 16, encoder.blocks.2.norm2.weight: tensor float32
        16, encoder.blocks.2.norm2.bias: tensor float32 16, encoder.blocks.2.qkv.weight: tensor float32 48x16, encoder.blocks.2.qkv.bias: tensor
        float32 48, encoder.blocks.2.merge.weight: tensor float32 16x16, encoder.blocks.2.merge.bias: tensor float32
        16, encoder.blocks.2.expand.weight: tensor float32 64x16, encoder.blocks.2.expand.bias: tensor float32 64,
      encoder.blocks.2.reduce.weight: tensor float32 16x64, encoder.blocks.2.reduce.bias: tensor float32 16, encoder.blocks.3.scale1: tensor
        float32 16, encoder.blocks.3.scale2: tensor float32 16, encoder.blocks.3.norm1.weight: tensor float32 16,
      encoder.blocks.3.norm1.bias: tensor float32 16, encoder.blocks.3.norm2.weight: tensor float32 16, encoder.blocks.3.norm2.bias: tensor
        float32 16, encoder.blocks.3.qkv.weight: tensor float32 48x16, encoder.blocks.3.qkv.bias: tensor float32
        48, encoder.blocks.3.merge.weight: tensor float32 16x16, encoder.blocks.3.merge.bias: tensor float32 16,
      encoder.blocks.3.expand.weight: tensor float32 64x16, encoder.blocks.3.expand.bias: tensor float32 64, encoder.blocks.3.reduce.weight: tensor
        float32 16x64, encoder.blocks.3.reduce.bias: tensor float32 16, decoder.coarse.0.0.weight: tensor float32
        96x64x1x1, decoder.coarse.0.1.weight: tensor float32 96, decoder.coarse.0.1.bias: tensor float32 96, decoder.coarse.1.0.weight: tensor
        float32 96x96x3x3, decoder.coarse.1.1.weight: tensor float32 96, decoder.coarse.1.1.bias: tensor float32
        96, decoder.middle.0.weight: tensor float32 64x96x3x3, decoder.middle.1.weight: tensor float32 64, decoder.middle.1.bias: tensor
        float32 64, decoder.pixels.0.weight: tensor float32 16x1x5x5, decoder.pixels.0.bias: tensor float32 16,
      decoder.pixels.2.0.weight: tensor float32 16x16x3x3, decoder.pixels.2.1.weight: tensor float32 16, decoder.pixels.2.1.bias: tensor
        float32 16, decoder.fine.0.weight: tensor float32 32x80x3x3, decoder.fine.1.weight: tensor float32 32, decoder.fine.1.bias: tensor
        float32 32, decoder.head.weight: tensor float32 2x32x1x1, decoder.head.bias: tensor float32 2, screen.direction: tensor
        float32 16, screen.calibration: tensor float32 2, screen.limits: tensor float32 2, screen.blocks.3.scale1: tensor
        float32 16, screen.blocks.3.scale2: tensor float32 16, screen.blocks.3.norm1.weight: tensor float32 16,
      screen.blocks.3.norm1.bias: tensor float32 16, screen.blocks.3.norm2.weight: tensor float32 16, screen.blocks.3.norm2.bias: tensor
        float32 16, screen.blocks.3.qkv.weight: tensor float32 48x16, screen.blocks.3.qkv.bias: tensor float32 48,
      screen.blocks.3.merge.weight: tensor float32 16x16, screen.blocks.3.merge.bias: tensor float32 16, screen.blocks.3.expand.weight: tensor
        float32 64x16, screen.blocks.3.expand.bias: tensor float32 64, screen.blocks.3.reduce.weight: tensor float32
        16x64, screen.blocks.3.reduce.bias: tensor float32 16}
model/models/model.pt: {encoder.class_token: tensor float32 1x1x16, encoder.positions: tensor float32 1x1370x16,
  encoder.patches.weight: tensor float32 16x3x14x14, encoder.patches.bias: tensor float32 16, encoder.blocks.0.scale1: tensor
    float32 16, encoder.blocks.0.scale2: tensor float32 16, encoder.blocks.0.norm1.weight: tensor float32 16, encoder.blocks.0.norm1.bias: tensor
    float32 16, encoder.blocks.0.norm2.weight: tensor float32 16, encoder.blocks.0.norm2.bias: tensor float32 16,
  encoder.blocks.0.qkv.weight: tensor float32 48x16, encoder.blocks.0.qkv.bias: tensor float32 48, encoder.blocks.0.merge.weight: tensor
    float32 16x16, encoder.blocks.0.merge.bias: tensor float32 16, encoder.blocks.0.expand.weight: tensor float32
    64x16, encoder.blocks.0.expand.bias: tensor float32 64, encoder.blocks.0.reduce.weight: tensor float32 16x64,
  encoder.blocks.0.reduce.bias: tensor float32 16, encoder.blocks.1.scale1: tensor float32 16, encoder.blocks.1.scale2: tensor
    float32 16, encoder.blocks.1.norm1.weight: tensor float32 16, encoder.blocks.1.norm1.bias: tensor float32 16,
  encoder.blocks.1.norm2.weight: tensor float32 16, encoder.blocks.1.norm2.bias: tensor float32 16, encoder.blocks.1.qkv.weight: tensor
    float32 48x16, encoder.blocks.1.qkv.bias: tensor float32 48, encoder.blocks.1.merge.weight: tensor float32 16x16,
  encoder.blocks.1.merge.bias: tensor float32 16, encoder.blocks.1.expand.weight: tensor float32 64x16, encoder.blocks.1.expand.bias: tensor
    float32 64, encoder.blocks.1.reduce.weight: tensor float32 16x64, encoder.blocks.1.reduce.bias: tensor float32
    16, encoder.blocks.2.scale1: tensor float32 16, encoder.blocks.2.scale2: tensor float32 16, encoder.blocks.2.norm1.weight: tensor
    float32 16, encoder.blocks.2.norm1.bias: tensor float32 16, encoder.blocks.2.norm2.weight: tensor float32 16,
  encoder.blocks.2.norm2.bias: tensor float32 16, encoder.blocks.2.qkv.weight: tensor float32 48x16, encoder.blocks.2.qkv.bias: tensor
    float32 48, encoder.blocks.2.merge.weight: tensor float32 16x16, encoder.blocks.2.merge.bias: tensor float32
    16, encoder.blocks.2.expand.weight: tensor float32 64x16, encoder.blocks.2.expand.bias: tensor float32 64, encoder.blocks.2.reduce.weight: tensor
    float32 16x64, encoder.blocks.2.reduce.bias: tensor float32 16, encoder.blocks.3.scale1: tensor float32 16,
  encoder.blocks.3.scale2: tensor float32 16, encoder.blocks.3.norm1.weight: tensor float32 16, encoder.blocks.3.norm1.bias: tensor
    float32 16, encoder.blocks.3.norm2.weight: tensor float32 16, encoder.blocks.3.norm2.bias: tensor float32 16,
  encoder.blocks.3.qkv.weight: tensor float32 48x16, encoder.blocks.3.qkv.bias: tensor float32 48, encoder.blocks.3.merge.weight: tensor
    float32 16x16, encoder.blocks.3.merge.bias: tensor float32 16, encoder.blocks.3.expand.weight: tensor float32
    64x16, encoder.blocks.3.expand.bias: tensor float32 64, encoder.blocks.3.reduce.weight: tensor float32 16x64,
  encoder.blocks.3.reduce.bias: tensor float32 16, decoder.coarse.0.0.weight: tensor float32 96x64x1x1, decoder.coarse.0.1.weight: tensor
    float32 96, decoder.coarse.0.1.bias: tensor float32 96, decoder.coarse.1.0.weight: tensor float32 96x96x3x3,
  decoder.coarse.1.1.weight: tensor float32 96, decoder.coarse.1.1.bias: tensor float32 96, decoder.middle.0.weight: tensor
    float32 64x96x3x3, decoder.middle.1.weight: tensor float32 64, decoder.middle.1.bias: tensor float32 64, decoder.pixels.0.weight: tensor
    float32 16x1x5x5, decoder.pixels.0.bias: tensor float32 16, decoder.pixels.2.0.weight: tensor float32 16x16x3x3,
  decoder.pixels.2.1.weight: tensor float32 16, decoder.pixels.2.1.bias: tensor float32 16, decoder.fine.0.weight: tensor
    float32 32x80x3x3, decoder.fine.1.weight: tensor float32 32, decoder.fine.1.bias: tensor float32 32, decoder.head.weight: tensor
    float32 2x32x1x1, decoder.head.bias: tensor float32 2, screen.direction: tensor float32 16, screen.calibration: tensor
    float32 2, screen.limits: tensor float32 2, screen.blocks.3.scale1: tensor float32 16, screen.blocks.3.scale2: tensor
    float32 16, screen.blocks.3.norm1.weight: tensor float32 16, screen.blocks.3.norm1.bias: tensor float32 16,
  screen.blocks.3.norm2.weight: tensor float32 16, screen.blocks.3.norm2.bias: tensor float32 16, screen.blocks.3.qkv.weight: tensor
    float32 48x16, screen.blocks.3.qkv.bias: tensor float32 48, screen.blocks.3.merge.weight: tensor float32 16x16,
  screen.blocks.3.merge.bias: tensor float32 16, screen.blocks.3.expand.weight: tensor float32 64x16, screen.blocks.3.expand.bias: tensor
    float32 64, screen.blocks.3.reduce.weight: tensor float32 16x64, screen.blocks.3.reduce.bias: tensor float32
    16}
answer: [0.4888254404067993, 0.6707794666290283, 0.6396247148513794, 0.540996789932251, 0.5729042291641235, 0.6281755566596985, 0.584846556186676, 0.5831682682037354, 0.5550325512886047, -0.09595528244972229, -0.1939193457365036, -0.10629099607467651, 0.003112439066171646, -0.12071813642978668, -0.17392253875732422, -0.05942212790250778, -0.10135718435049057, -0.16090422868728638]
