title: "Single-particle diffusional fingerprinting: a machine-learning framework for quantitative analysis of heterogeneous diffusion"
files: a path for each condition, or files with a label column, for Figs. 3 and 4
options:
  min_points: shorter tracks of your files are skipped
figures:
  fig2:
    caption: Simulated variants that differ in speed, and in persistence
    published:
      F1, speed: {value: 0.957, place: text on Fig. 2D}
      accuracy, slow: {value: 0.936, place: text on Fig. 2D}
      accuracy, fast: {value: 0.984, place: text on Fig. 2D}
      F1, alpha: {value: 0.911, place: text on Fig. 2H}
      accuracy, sub: {value: 0.937, place: text on Fig. 2H}
      accuracy, normal: {value: 0.865, place: text on Fig. 2H}
      accuracy, super: {value: 0.940, place: text on Fig. 2H}
  stress:
    caption: The fingerprint against features without the HMM, a CNN and a BiLSTM
    published:
      F1 of the fingerprint, low error: {value: 0.88, place: text on Table S2}
      F1 of the fingerprint, high error: {value: 0.76, place: text on Table S2}
      F1 of the fingerprint, short tracks: {value: 0.79, place: text on Table S2}
      F1 without the HMM, low error: {value: 0.82, place: text on Table S2}
      F1 without the HMM, high error: {value: 0.67, place: text on Table S2}
      F1 without the HMM, short tracks: {value: 0.66, place: text on Table S2}
  fig3:
    caption: Two conditions of very unequal size, as the two lipases are
    published:
      F1, lipases: {value: 0.657, place: text on Fig. 3D}
  fig4:
    caption: The projection, the ranking and some tracks of three systems
    published:
      F1, substrates: {value: 0.851, place: text on Fig. 4A}
      F1, transcription factors: {value: 0.727, place: text on Fig. 4D}
not_reproduced:
  Fig. 1: It is a diagram of the method.
  Supplement: It was not available. `stress` follows what the main text says of Table S2.
