options:
  recipe: switch-unet
  image_size: [32, 48]
  labeled_batch: 2
  unlabeled_batch: 2
  max_iters: 4
  val_min_cases: 2
  device: cpu
  tracking_uri: none
  amp: false
  network_def#widths: [4, 8]
  network_def#dropout: [0, 0.1]
checkpoint.pt:
  format_version: 1
  step: 2
  parts:
  - {network.encoder.0.conv1.weight: tensor float32 4x1x3x3, network.encoder.0.conv1.bias: tensor float32 4, network.encoder.0.norm1.weight: tensor
      float32 4, network.encoder.0.norm1.bias: tensor float32 4, network.encoder.0.norm1.running_mean: tensor float32
      4, network.encoder.0.norm1.running_var: tensor float32 4, network.encoder.0.norm1.num_batches_tracked: tensor
      int64, network.encoder.0.conv2.weight: tensor float32 4x4x3x3, network.encoder.0.conv2.bias: tensor float32
      4, network.encoder.0.norm2.weight: tensor float32 4, network.encoder.0.norm2.bias: tensor float32 4, network.encoder.0.norm2.running_mean: tensor
      float32 4, network.encoder.0.norm2.running_var: tensor float32 4, network.encoder.0.norm2.num_batches_tracked: tensor
      int64, network.encoder.1.conv1.weight: tensor float32 8x4x3x3, network.encoder.1.conv1.bias: tensor float32
      8, network.encoder.1.norm1.weight: tensor float32 8, network.encoder.1.norm1.bias: tensor float32 8, network.encoder.1.norm1.running_mean: tensor
      float32 8, network.encoder.1.norm1.running_var: tensor float32 8, network.encoder.1.norm1.num_batches_tracked: tensor
      int64, network.encoder.1.conv2.weight: tensor float32 8x8x3x3, network.encoder.1.conv2.bias: tensor float32
      8, network.encoder.1.norm2.weight: tensor float32 8, network.encoder.1.norm2.bias: tensor float32 8, network.encoder.1.norm2.running_mean: tensor
      float32 8, network.encoder.1.norm2.running_var: tensor float32 8, network.encoder.1.norm2.num_batches_tracked: tensor
      int64, network.decoder.0.narrow.weight: tensor float32 4x8x1x1, network.decoder.0.narrow.bias: tensor float32
      4, network.decoder.0.block.conv1.weight: tensor float32 4x8x3x3, network.decoder.0.block.conv1.bias: tensor
      float32 4, network.decoder.0.block.norm1.weight: tensor float32 4, network.decoder.0.block.norm1.bias: tensor
      float32 4, network.decoder.0.block.norm1.running_mean: tensor float32 4, network.decoder.0.block.norm1.running_var: tensor
      float32 4, network.decoder.0.block.norm1.num_batches_tracked: tensor int64, network.decoder.0.block.conv2.weight: tensor
      float32 4x4x3x3, network.decoder.0.block.conv2.bias: tensor float32 4, network.decoder.0.block.norm2.weight: tensor
      float32 4, network.decoder.0.block.norm2.bias: tensor float32 4, network.decoder.0.block.norm2.running_mean: tensor
      float32 4, network.decoder.0.block.norm2.running_var: tensor float32 4, network.decoder.0.block.norm2.num_batches_tracked: tensor
      int64, network.head.weight: tensor float32 2x4x3x3, network.head.bias: tensor float32 2, teacher.encoder.0.conv1.weight: tensor
      float32 4x1x3x3, teacher.encoder.0.conv1.bias: tensor float32 4, teacher.encoder.0.norm1.weight: tensor float32
      4, teacher.encoder.0.norm1.bias: tensor float32 4, teacher.encoder.0.norm1.running_mean: tensor float32 4,
    teacher.encoder.0.norm1.running_var: tensor float32 4, teacher.encoder.0.norm1.num_batches_tracked: tensor int64,
    teacher.encoder.0.conv2.weight: tensor float32 4x4x3x3, teacher.encoder.0.conv2.bias: tensor float32 4, teacher.encoder.0.norm2.weight: tensor
      float32 4, teacher.encoder.0.norm2.bias: tensor float32 4, teacher.encoder.0.norm2.running_mean: tensor float32
      4, teacher.encoder.0.norm2.running_var: tensor float32 4, teacher.encoder.0.norm2.num_batches_tracked: tensor
      int64, teacher.encoder.1.conv1.weight: tensor float32 8x4x3x3, teacher.encoder.1.conv1.bias: tensor float32
      8, teacher.encoder.1.norm1.weight: tensor float32 8, teacher.encoder.1.norm1.bias: tensor float32 8, teacher.encoder.1.norm1.running_mean: tensor
      float32 8, teacher.encoder.1.norm1.running_var: tensor float32 8, teacher.encoder.1.norm1.num_batches_tracked: tensor
      int64, teacher.encoder.1.conv2.weight: tensor float32 8x8x3x3, teacher.encoder.1.conv2.bias: tensor float32
      8, teacher.encoder.1.norm2.weight: tensor float32 8, teacher.encoder.1.norm2.bias: tensor float32 8, teacher.encoder.1.norm2.running_mean: tensor
      float32 8, teacher.encoder.1.norm2.running_var: tensor float32 8, teacher.encoder.1.norm2.num_batches_tracked: tensor
      int64, teacher.decoder.0.narrow.weight: tensor float32 4x8x1x1, teacher.decoder.0.narrow.bias: tensor float32
      4, teacher.decoder.0.block.conv1.weight: tensor float32 4x8x3x3, teacher.decoder.0.block.conv1.bias: tensor
      float32 4, teacher.decoder.0.block.norm1.weight: tensor float32 4, teacher.decoder.0.block.norm1.bias: tensor
      float32 4, teacher.decoder.0.block.norm1.running_mean: tensor float32 4, teacher.decoder.0.block.norm1.running_var: tensor
      float32 4, teacher.decoder.0.block.norm1.num_batches_tracked: tensor int64, teacher.decoder.0.block.conv2.weight: tensor
      float32 4x4x3x3, teacher.decoder.0.block.conv2.bias: tensor float32 4, teacher.decoder.0.block.norm2.weight: tensor
      float32 4, teacher.decoder.0.block.norm2.bias: tensor float32 4, teacher.decoder.0.block.norm2.running_mean: tensor
      float32 4, teacher.decoder.0.block.norm2.running_var: tensor float32 4, teacher.decoder.0.block.norm2.num_batches_tracked: tensor
      int64, teacher.head.weight: tensor float32 2x4x3x3, teacher.head.bias: tensor float32 2, projector.0.weight: tensor
      float32 8x2x3x3, projector.0.bias: tensor float32 8, projector.1.weight: tensor float32 8, projector.1.bias: tensor
      float32 8, projector.1.running_mean: tensor float32 8, projector.1.running_var: tensor float32 8, projector.1.num_batches_tracked: tensor
      int64, projector.4.weight: tensor float32 16x8x3x3, projector.4.bias: tensor float32 16, projector.5.weight: tensor
      float32 16, projector.5.bias: tensor float32 16, projector.5.running_mean: tensor float32 16, projector.5.running_var: tensor
      float32 16, projector.5.num_batches_tracked: tensor int64, projector.8.weight: tensor float32 16x16x1x1, projector.8.bias: tensor
      float32 16}
  - loss:
    - [1, 1.1183593273162842]
    - [2, 1.3405532836914062]
    loss_mss:
    - [1, 1.1183593273162842]
    - [2, 0.9701130986213684]
    seconds_per_step:
    - [1, 0.025649035000242293]
    - [2, 0.030735916001503938]
    val_dice:
    - [1, 0.0]
    - [2, 0.0]
    loss_consistency:
    - [2, 0.006303677335381508]
    loss_contrast:
    - [2, 0.36413654685020447]
  - 0: {momentum_buffer: tensor float32 4x1x3x3}
    1: {momentum_buffer: tensor float32 4}
    2: {momentum_buffer: tensor float32 4}
    3: {momentum_buffer: tensor float32 4}
    4: {momentum_buffer: tensor float32 4x4x3x3}
    5: {momentum_buffer: tensor float32 4}
    6: {momentum_buffer: tensor float32 4}
    7: {momentum_buffer: tensor float32 4}
    8: {momentum_buffer: tensor float32 8x4x3x3}
    9: {momentum_buffer: tensor float32 8}
    10: {momentum_buffer: tensor float32 8}
    11: {momentum_buffer: tensor float32 8}
    12: {momentum_buffer: tensor float32 8x8x3x3}
    13: {momentum_buffer: tensor float32 8}
    14: {momentum_buffer: tensor float32 8}
    15: {momentum_buffer: tensor float32 8}
    16: {momentum_buffer: tensor float32 4x8x1x1}
    17: {momentum_buffer: tensor float32 4}
    18: {momentum_buffer: tensor float32 4x8x3x3}
    19: {momentum_buffer: tensor float32 4}
    20: {momentum_buffer: tensor float32 4}
    21: {momentum_buffer: tensor float32 4}
    22: {momentum_buffer: tensor float32 4x4x3x3}
    23: {momentum_buffer: tensor float32 4}
    24: {momentum_buffer: tensor float32 4}
    25: {momentum_buffer: tensor float32 4}
    26: {momentum_buffer: tensor float32 2x4x3x3}
    27: {momentum_buffer: tensor float32 2}
    28: {momentum_buffer: tensor float32 8x2x3x3}
    29: {momentum_buffer: tensor float32 8}
    30: {momentum_buffer: tensor float32 8}
    31: {momentum_buffer: tensor float32 8}
    32: {momentum_buffer: tensor float32 16x8x3x3}
    33: {momentum_buffer: tensor float32 16}
    34: {momentum_buffer: tensor float32 16}
    35: {momentum_buffer: tensor float32 16}
    36: {momentum_buffer: tensor float32 16x16x1x1}
    37: {momentum_buffer: tensor float32 16}
  - dice: 0.0
    step: 2
    network: network
    weights: {encoder.0.conv1.weight: tensor float32 4x1x3x3, encoder.0.conv1.bias: tensor float32 4, encoder.0.norm1.weight: tensor
        float32 4, encoder.0.norm1.bias: tensor float32 4, encoder.0.norm1.running_mean: tensor float32 4, encoder.0.norm1.running_var: tensor
        float32 4, encoder.0.norm1.num_batches_tracked: tensor int64, encoder.0.conv2.weight: tensor float32 4x4x3x3,
      encoder.0.conv2.bias: tensor float32 4, encoder.0.norm2.weight: tensor float32 4, encoder.0.norm2.bias: tensor
        float32 4, encoder.0.norm2.running_mean: tensor float32 4, encoder.0.norm2.running_var: tensor float32 4,
      encoder.0.norm2.num_batches_tracked: tensor int64, encoder.1.conv1.weight: tensor float32 8x4x3x3, encoder.1.conv1.bias: tensor
        float32 8, encoder.1.norm1.weight: tensor float32 8, encoder.1.norm1.bias: tensor float32 8, encoder.1.norm1.running_mean: tensor
        float32 8, encoder.1.norm1.running_var: tensor float32 8, encoder.1.norm1.num_batches_tracked: tensor int64,
      encoder.1.conv2.weight: tensor float32 8x8x3x3, encoder.1.conv2.bias: tensor float32 8, encoder.1.norm2.weight: tensor
        float32 8, encoder.1.norm2.bias: tensor float32 8, encoder.1.norm2.running_mean: tensor float32 8, encoder.1.norm2.running_var: tensor
        float32 8, encoder.1.norm2.num_batches_tracked: tensor int64, decoder.0.narrow.weight: tensor float32 4x8x1x1,
      decoder.0.narrow.bias: tensor float32 4, decoder.0.block.conv1.weight: tensor float32 4x8x3x3, decoder.0.block.conv1.bias: tensor
        float32 4, decoder.0.block.norm1.weight: tensor float32 4, decoder.0.block.norm1.bias: tensor float32 4,
      decoder.0.block.norm1.running_mean: tensor float32 4, decoder.0.block.norm1.running_var: tensor float32 4,
      decoder.0.block.norm1.num_batches_tracked: tensor int64, decoder.0.block.conv2.weight: tensor float32 4x4x3x3,
      decoder.0.block.conv2.bias: tensor float32 4, decoder.0.block.norm2.weight: tensor float32 4, decoder.0.block.norm2.bias: tensor
        float32 4, decoder.0.block.norm2.running_mean: tensor float32 4, decoder.0.block.norm2.running_var: tensor
        float32 4, decoder.0.block.norm2.num_batches_tracked: tensor int64, head.weight: tensor float32 2x4x3x3,
      head.bias: tensor float32 2}
model/models/model.pt: {encoder.0.conv1.weight: tensor float32 4x1x3x3, encoder.0.conv1.bias: tensor float32 4,
  encoder.0.norm1.weight: tensor float32 4, encoder.0.norm1.bias: tensor float32 4, encoder.0.norm1.running_mean: tensor
    float32 4, encoder.0.norm1.running_var: tensor float32 4, encoder.0.norm1.num_batches_tracked: tensor int64,
  encoder.0.conv2.weight: tensor float32 4x4x3x3, encoder.0.conv2.bias: tensor float32 4, encoder.0.norm2.weight: tensor
    float32 4, encoder.0.norm2.bias: tensor float32 4, encoder.0.norm2.running_mean: tensor float32 4, encoder.0.norm2.running_var: tensor
    float32 4, encoder.0.norm2.num_batches_tracked: tensor int64, encoder.1.conv1.weight: tensor float32 8x4x3x3,
  encoder.1.conv1.bias: tensor float32 8, encoder.1.norm1.weight: tensor float32 8, encoder.1.norm1.bias: tensor
    float32 8, encoder.1.norm1.running_mean: tensor float32 8, encoder.1.norm1.running_var: tensor float32 8, encoder.1.norm1.num_batches_tracked: tensor
    int64, encoder.1.conv2.weight: tensor float32 8x8x3x3, encoder.1.conv2.bias: tensor float32 8, encoder.1.norm2.weight: tensor
    float32 8, encoder.1.norm2.bias: tensor float32 8, encoder.1.norm2.running_mean: tensor float32 8, encoder.1.norm2.running_var: tensor
    float32 8, encoder.1.norm2.num_batches_tracked: tensor int64, decoder.0.narrow.weight: tensor float32 4x8x1x1,
  decoder.0.narrow.bias: tensor float32 4, decoder.0.block.conv1.weight: tensor float32 4x8x3x3, decoder.0.block.conv1.bias: tensor
    float32 4, decoder.0.block.norm1.weight: tensor float32 4, decoder.0.block.norm1.bias: tensor float32 4, decoder.0.block.norm1.running_mean: tensor
    float32 4, decoder.0.block.norm1.running_var: tensor float32 4, decoder.0.block.norm1.num_batches_tracked: tensor
    int64, decoder.0.block.conv2.weight: tensor float32 4x4x3x3, decoder.0.block.conv2.bias: tensor float32 4, decoder.0.block.norm2.weight: tensor
    float32 4, decoder.0.block.norm2.bias: tensor float32 4, decoder.0.block.norm2.running_mean: tensor float32
    4, decoder.0.block.norm2.running_var: tensor float32 4, decoder.0.block.norm2.num_batches_tracked: tensor int64,
  head.weight: tensor float32 2x4x3x3, head.bias: tensor float32 2}
answer: [-0.17037741839885712, -0.06367224454879761, -0.06252884119749069, -0.2523542642593384, -0.11862973868846893, -0.11871768534183502, -0.2526247501373291, -0.11805126070976257, -0.11886817216873169, 0.4408435821533203, 0.38205426931381226, 0.38114243745803833, 0.37987127900123596, 0.3877713680267334, 0.3884875774383545, 0.37989121675491333, 0.387064665555954, 0.3882858455181122]
