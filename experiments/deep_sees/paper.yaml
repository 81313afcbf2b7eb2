title: Extract latent features of single-particle trajectories with historical experience learning
files: tracks for the workflows of Figs. 4 and 5, in place of the simulated ones
options:
  angle: the column of the polar angle, for Fig. 4; by default angle
  intensities: the two columns of intensity, for Fig. 5; by default Ix,Iy
figures:
  fig2:
    caption: Slow and fast diffusion, and three regimes of fBm
    published:
      F1, slow_fast: {value: 0.9403, place: text on Fig. 2d}
      accuracy of slow, slow_fast: {value: 0.9183, place: text on Fig. 2d}
      accuracy of fast, slow_fast: {value: 0.9622, place: text on Fig. 2d}
  fig3:
    caption: Switches among confined, free and directed motion, against DC-MSS and the HMM
    published:
      gain in F1 over DC-MSS: {value: 0.19, place: "introduction, which names no baseline or setting"}
      gain in change-point RMSE over DC-MSS: {value: 0.26, place: "introduction, likewise"}
  fig4:
    caption: Reclustering finds a rare event
  fig5:
    caption: States of translation, and of rotation from two intensities
  ablation:
    caption: The network's parts, on Brownian motion, circles and jumps (Figs. S1 and S2) and on a rail
  angle:
    caption: The fBm regimes with a polar angle added (Fig. S11)
  denoising:
    caption: The Lorenz and Rössler flows under noise (Figs. S26 to S32)
not_reproduced:
  Fig. 1: It is a diagram of the method.
  Supplement: It was not available. `ablation`, `angle` and `denoising` follow what the main text says of it.
