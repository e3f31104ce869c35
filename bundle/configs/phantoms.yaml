# Without --dataset_dir, training is a demonstration, and these replace the recipe's values.
image_size: [64, 64]
steps: 400
