title: Sequence-to-sequence change-point detection in single-particle trajectories via recurrent neural network for measuring self-diffusion
files: dumps from the LAMMPS decks, of brines and of CO2 with brine, for Figs. 14 to 20
figures:
  fig4:
    caption: Examples of the training data
  fig7:
    caption: From steps to labels to a change point, for scaled Brownian motion with α = 1.5
  fig8:
    caption: Training at three learning rates
  fig9:
    caption: Training at four batch sizes
  fig10:
    caption: Confusion matrices on the test set
    published:
      test accuracy: {value: 0.952, place: Sect. 3.1}
      validation accuracy: {value: 0.9725, place: Sect. 2.3}
  fig11:
    caption: The labels of one test track
  fig12:
    caption: Escapes from confinement at Gaussian times
  fig13:
    caption: Escapes from confinement at uniform times
  fig14:
    caption: Transition densities of water in brines
  fig15:
    caption: κ and λ against the salt concentration
  fig16:
    caption: The MSD of water in brines, and where its fit starts
  fig17:
    caption: Paths of CO₂, Na⁺ and Cl⁻
  fig18:
    caption: The labels of a Na⁺ ion beside CO₂
  fig19:
    caption: The labels of a Cl⁻ ion beside CO₂
  fig20:
    caption: The ions beside CO₂ that stay anomalous
    published:
      share of the ions that stay anomalous: {value: 0.94, place: Sect. 3.3}
not_reproduced:
  Figs. 1 to 3: They illustrate anomalous diffusion and kinds of change point, and hold no result.
  Figs. 5 and 6: They are diagrams of an LSTM unit and of the network.
  Fig. 21: It is a picture of the MD box as it is compressed.
