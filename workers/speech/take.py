from speechqueue.workers.speech.decoder import Decoding

Take = Decoding
