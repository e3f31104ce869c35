# For `compare`: the layout of the 3D-ViT paper's ablation, on ACDC.
recipes: variants
labeled_ratios: [0.2]  # 14 of its 70 training patients
shared: {recipe: 3d-vit}
empty_frames: background
variants:
  CNN CNN no projector: {network: unet, method#labeled_weight: 0, method#unlabeled_weight: 0}
  CNN CNN: {network: unet}
  CNN ViT: {
    peer_def: {_target_: sonoswitch.api.UNet, num_classes: "@num_classes"}, peer_start: null, method#peer: "@peer_def"
  }
  no projector: {method#labeled_weight: 0, method#unlabeled_weight: 0}
  labelled projector: {method#unlabeled_weight: 0}
  unlabelled projector: {method#labeled_weight: 0}
  whole: {}
