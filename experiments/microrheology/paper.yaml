title: Extreme heterogeneity in the microrheology of lamellar surfactant gels analyzed with neural networks
files: 2D tracks of beads for Figs. 5 to 12, in place of the simulated gel
options:
  radius: the beads' radius in µm, for the compliance of Fig. 9
  temperature: in kelvin, likewise
  exposure: seconds; estimated if not given
  localization_error: µm; estimated if not given
figures:
  fig1:
    caption: Error against H, for the recurrent and the feed-forward network
    published:
      MAE of the RNN: {value: 0.0993, place: text on Fig. 1}
      MAE of the 2D feed-forward network: {value: 0.1060, place: text on Fig. 1}
      gain of 2D over 1D input: {value: 0.20, place: "text on Fig. 1, as about 20%"}
      gain of the RNN over the feed-forward network: {value: 0.06, place: text on Fig. 1}
  fig2:
    caption: The 1-neuron head, and both heads in tandem
    published:
      MAE of both heads: {value: 0.1003, place: text on Fig. 2c}
  fig3:
    caption: Moments of the estimated H, against the true H
  fig4:
    caption: Moments of the anisotropy, against the true H
  fig5:
    caption: Maps of H for four tracks
  fig6:
    caption: Distributions of H for the four tracks
    published:
      mode 1 of H, T1: {value: 0.285, place: text on Fig. 6a}
      mode 2 of H, T1: {value: 0.5, place: "text on Fig. 6a, as about 0.5"}
      mode 1 of H, T2: {value: 0.225, place: text on Fig. 6b}
      mode 2 of H, T2: {value: 0.5, place: "text on Fig. 6b, as about 0.5"}
      mode 1 of H, T3: {value: 0.490, place: text on Fig. 6c}
      mode 1 of H, T4: {value: 0.340, place: text on Fig. 6d}
      H from the moments of H, T3: {value: 0.523, place: text on Fig. 6c}
      H from the moments of H, T4: {value: 0.37, place: text on Fig. 6d}
  fig7:
    caption: Maps of the anisotropy for the four tracks
  fig8:
    caption: Distributions of the anisotropy for the four tracks
    published:
      H from the moments of anisotropy, T3: {value: 0.467, place: text on Fig. 8c}
      H from the moments of anisotropy, T4: {value: 0.403, place: text on Fig. 8d}
  fig9:
    caption: Time-averaged MSDs of all tracks, and the creep compliance
    published:
      exponent of the mean MSD: {value: 0.74, place: text on Fig. 9a}
      prefactor of the mean MSD (µm² at 1 s): {value: 0.0242, place: text on Fig. 9a}
  fig10:
    caption: The spread ξ of the tracks' MSDs about their mean
  fig11:
    caption: Time-averaged MSDs of the four tracks
    published:
      exponent of the MSD, T1: {value: 0.79, place: text on Fig. 11a}
      exponent of the MSD, T2: {value: 0.66, place: text on Fig. 11}
      exponent of the MSD, T3: {value: 0.788, place: text on Fig. 11}
      exponent of the MSD, T4: {value: 0.733, place: text on Fig. 11}
  fig12:
    caption: The MSD of T3 along its principal axes
    published:
      width 2L along the major axis (µm): {value: 1.55, place: text on Fig. 12}
      width 2L along the minor axis (µm): {value: 0.35, place: text on Fig. 12}
  fig13:
    caption: A compound of CTRW and fBm
not_reproduced:
  Appendix: It was not available, so its settings and tables are unknown.
