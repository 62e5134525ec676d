from keras_intraspeech.programs.interpreter import ProgramRun, why_not

__all__ = ["ProgramRun", "why_not"]
